"""A program that imports all of pdbctl once, and then forks a real `pdbctl` process on request.

`forks.py` starts it, and sends it one JSON message at a time over a socket. It has one thread and
runs no command itself, so each fork starts from the same state. It reaps a fork only when asked
about it, so a pid that the client still holds can't have passed to another process.
"""

import atexit
import gc
import importlib
import json
import os
import pkgutil
import signal
import socket
import sys

LONGEST_MESSAGE = 2**20
STANDARD_STREAMS = (0, 1, 2)
# These are imported only once a command is under way.
_LATE_LIBRARIES = ("anyio._backends._asyncio", "rich.status", "uvloop")


def import_everything():
    gc.disable()
    importlib.import_module("pdbctl.cli.main")  # first, as in a real start
    pdbctl = importlib.import_module("pdbctl")
    for module in pkgutil.walk_packages(pdbctl.__path__, "pdbctl."):
        if module.name != "pdbctl.__main__":
            importlib.import_module(module.name)
    for name in _LATE_LIBRARIES:
        importlib.import_module(name)
    gc.freeze()  # A collection in a fork would otherwise copy every page of the heap.
    gc.enable()


def serve(connection):
    """Returns only in a fork, which is then set up as the process that was asked for."""
    unreaped = set()
    while True:
        message, streams, _flags, _address = socket.recv_fds(
            connection, LONGEST_MESSAGE, len(STANDARD_STREAMS)
        )
        if not message:  # The tests are over, or their process has crashed.
            for pid in unreaped:
                os.kill(pid, signal.SIGKILL)
            os._exit(0)
        request = json.loads(message)
        if "poll" in request:
            answer = _exit_code_of(request["poll"])
            if answer is not None:
                unreaped.remove(request["poll"])
        else:
            answer = os.fork()
            if answer == 0:
                _become(request, streams)
                return
            unreaped.add(answer)
            for stream in streams:
                os.close(stream)
        connection.send(json.dumps(answer).encode())


def _exit_code_of(pid):
    ended, status = os.waitpid(pid, os.WNOHANG)
    return os.waitstatus_to_exitcode(status) if ended else None


def _become(request, streams):
    for stream, standard in zip(streams, STANDARD_STREAMS, strict=True):
        os.dup2(stream, standard)
        os.close(stream)
    os.chdir(request["cwd"])
    os.environ.clear()
    os.environ.update(request["environment"])
    sys.argv = request["command"]


class QuickExit:
    """Ends a fork once its threads and exit handlers have, as `multiprocessing` ends its own.

    Python would go on to free every module, which copies most of the server's memory.
    """

    def __init__(self):
        self.code = None  # Without a number, Python ends the process in its own way.
        atexit.register(self._exit)  # The handler that is registered first runs last.

    def _exit(self):
        if isinstance(self.code, int):
            sys.stdout.flush()
            sys.stderr.flush()
            os._exit(self.code)


def main():
    quick_exit = QuickExit()
    import_everything()
    with socket.socket(fileno=int(sys.argv[1])) as client:
        serve(client)
    try:
        sys.modules["pdbctl.cli.main"].main()
    except SystemExit as ending:
        quick_exit.code = ending.code
        raise


if __name__ == "__main__":
    main()
