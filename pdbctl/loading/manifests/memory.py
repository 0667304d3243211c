"""A ceiling on the memory that reading one file may take.

No limit on a file's size gives that: a few bytes such as `{},` become an object of 70.
"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pdbctl.errors import UserError
from pdbctl.loading.manifests.files import Text

_MIB = 2**20
_FOR_ANY_FILE, _FOR_EACH_BYTE = 400 * _MIB, 1.25  # beside the text, which is in memory already


@contextmanager
def limited_for(text: Text) -> Iterator[None]:
    """Only Linux enforces such a limit."""
    if sys.platform != "linux":
        yield
        return
    import resource

    allowance = int(_FOR_ANY_FILE + _FOR_EACH_BYTE * len(text.content))
    in_use = int(Path("/proc/self/statm").read_text().split()[5]) * resource.getpagesize()
    before = resource.getrlimit(resource.RLIMIT_DATA)
    limits = (each for each in (in_use + allowance, *before) if each != resource.RLIM_INFINITY)
    resource.setrlimit(resource.RLIMIT_DATA, (min(limits), before[1]))
    try:
        try:
            yield
        finally:
            resource.setrlimit(resource.RLIMIT_DATA, before)
    except MemoryError:
        cause = f"reading it takes over {allowance // _MIB:,} MiB, the limit for a file of its size"
        raise UserError(f"{text.file}: {cause}") from None
