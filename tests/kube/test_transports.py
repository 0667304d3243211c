import pytest
import trustme
from kubernetes_asyncio.client import Configuration

from pdbctl.errors import UserError
from pdbctl.kube.transports import Tls, Transports

pytestmark = pytest.mark.anyio


@pytest.fixture
def anyio_backend():
    return "asyncio"  # aiohttp needs it


@pytest.fixture
async def transports():
    yield (created := Transports())
    await created.close()


async def newest(transports):
    async with transports.borrow() as transport:
        return transport


async def test_a_replaced_pool_lasts_until_its_last_request_ends(transports, tmp_path):
    trustme.CA().cert_pem.write_to_path(path := tmp_path / "ca")
    transports.configure(Configuration(), Tls(path))
    async with transports.borrow() as watching:
        transports.configure(Configuration(), Tls(path))
        assert await newest(transports) is watching
        pools = []
        for _ in range(3):
            trustme.CA().cert_pem.write_to_path(path)
            pools.append(await newest(transports))
        assert [each.pool_manager.closed for each in pools] == [True, True, False]
        assert not watching.pool_manager.closed
    assert watching.pool_manager.closed


async def test_half_a_renewal_changes_nothing(transports, tmp_path):
    old, new = (trustme.CA().issue_cert("me") for _ in range(2))
    tls = Tls(trustme.CA().cert_pem.bytes(), tmp_path / "cert", tmp_path / "key")
    old.cert_chain_pems[0].write_to_path(tls.certificate)
    old.private_key_pem.write_to_path(tls.key)
    transports.configure(Configuration(), tls)
    first = await newest(transports)
    new.cert_chain_pems[0].write_to_path(tls.certificate)
    assert await newest(transports) is first
    with pytest.raises(UserError, match="cannot load the client certificate"):
        transports.configure(Configuration(), tls)
    new.private_key_pem.write_to_path(tls.key)
    assert await newest(transports) is not first
