import anyio
import pytest

from pdbctl.kube.client import Client
from pdbctl.kube.credentials.identity import Credentials
from pdbctl.kube.transport.errors import NotLeadingError
from pdbctl.kube.transport.resources import BUDGETS
from tests.sandbox.control_plane import free_port


def test_a_write_is_not_sent_once_the_lease_has_run_out():
    async def write():
        async with Client(Credentials(f"http://127.0.0.1:{free_port()}", "", "")) as client:
            client.may_write = lambda: False
            await client.request("delete", BUDGETS, "ns", "web")

    with pytest.raises(NotLeadingError):
        anyio.run(write)
