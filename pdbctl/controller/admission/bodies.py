"""Reading requests' bodies within a bound on their total size, since any pod could send them."""

from aiohttp import web

LARGEST = 2**20
_ALWAYS_READ = 2**14  # a real review is far smaller, so a flood of large ones can't crowd it out
_MOST_IN_FLIGHT = 2**23


class Bodies:
    def __init__(self) -> None:
        self._reserved = 0  # for the large bodies that are being read

    async def read(self, request: web.Request) -> bytes:
        size = min(request.content_length or LARGEST, LARGEST)
        if size <= _ALWAYS_READ:
            return await request.read()
        if self._reserved + size > _MOST_IN_FLIGHT:
            if request.transport:  # answering politely would mean reading the body first
                request.transport.abort()
            raise ConnectionAbortedError
        self._reserved += size
        try:
            return await request.read()
        finally:
            self._reserved -= size
