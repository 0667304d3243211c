"""It fails open, and trusts no request."""

import json
import secrets
import threading

import pytest
import trustme
import urllib3

from tests.sandbox.api import PDB
from tests.sandbox.control_plane import free_port
from tests.sandbox.objects import pdb, selector
from tests.sandbox.proxy import Reply
from tests.sandbox.waiting import until
from tests.sandbox.webhook import issue_certificate, surge_flags


def post(shop, body, ca_file=None, port=None):
    with urllib3.PoolManager(ca_certs=str(ca_file or shop.plane.ca_file), retries=False) as pool:
        return pool.request("POST", f"https://127.0.0.1:{port or shop.port}/evictions", body=body)


def review(shop, pod, **fields):
    request = {"uid": "1", "namespace": shop.space.name, "name": pod, "subResource": "eviction"}
    return json.dumps({"request": request | fields})


def test_the_standby_starts_a_surge_and_the_leader_ends_it(shop, space, start):
    election = ("--leader-election", f"--lease-namespace={space.name}")
    leader = start(*surge_flags(shop.plane, free_port()), *election)
    leader.wait_for("leadership_acquired")
    shop.evict_until_gone(shop.open(*election))
    leader.wait_for("surge_finished")
    assert shop.controller.logs("surge_started")
    assert not shop.controller.logs("leadership_acquired")
    assert (shop.event("SurgeStarted")["count"], shop.went_dark()) == (1, [])


@pytest.mark.parametrize("trouble", ["down", "slow", "failing"])
def test_evictions_pass_when_pdbctl_cannot_answer(shop, proxy, trouble):
    pod, done = shop.open(), threading.Event()
    if trouble == "down":
        shop.controller.kill()
    else:
        proxy.on(
            "get",
            "deployments",
            Reply(500) if trouble == "failing" else lambda _: done.wait(30) and None,
        )
    assert (shop.evict(pod), shop.record()) == (201, None)
    done.set()
    assert trouble == "down" or shop.controller.wait_for("webhook_failed")["pod"] == pod


def test_requests_that_no_api_server_would_send_change_nothing(shop, proxy):
    pod = shop.open()
    before = shop.web()
    for body in ("", "{", "[]", '{"request": 1}', "[" * 100_000, b"\xff", review(shop, "x" * 999)):
        assert post(shop, body).status == 400
    assert post(shop, review(shop, pod, padding="x" * 2**20)).status == 413
    wrong_uid = {"deleteOptions": {"preconditions": {"uid": "another"}}}
    for made_up in (
        review(shop, "web-abc-made1"),
        review(shop, "web-a/../../secrets/x-b"),
        review(shop, pod, namespace=secrets.token_hex(4)),
        review(shop, pod, subResource="exec"),
        review(shop, pod, object=wrong_uid),
    ):
        assert post(shop, made_up).json()["response"] == {"uid": "1", "allowed": True}
    assert not proxy.seen("get", "secrets")
    assert (shop.web(), proxy.seen("patch", "deployments")) == (before, [])


def test_restarts_are_limited_whichever_replica_made_them(shop, space, start):
    shop.open(start_up=0)
    start(*surge_flags(shop.plane, other_port := free_port())).wait_for("webhook_listening")
    for port in (shop.port, other_port, other_port):
        assert not post(shop, review(shop, space.pods()[0]), port=port).json()["response"][
            "allowed"
        ]
        shop.wait_until_closed()
    assert (shop.evict(space.pods()[0]), shop.revision()) == (201, 4)
    assert shop.controller.logs("surge_skipped")


def test_the_certificate_is_rotated(shop, tmp_path):
    shop.run()
    folder, other = shop.plane.folder / f"tls-{shop.port}", trustme.CA()
    other.cert_pem.write_to_path(tmp_path / "ca")
    renewed = issue_certificate(other, tmp_path / "renewed")
    (renewed / "tls.crt").replace(folder / "tls.crt")  # half way, the old pair is still served
    assert post(shop, review(shop, "x")).status == 200
    (renewed / "tls.key").replace(folder / "tls.key")
    assert post(shop, review(shop, "x"), tmp_path / "ca").status == 200


def test_pdbs_do_not_wait_for_a_certificate(shop, space, start, tmp_path):
    controller = start(f"--webhook-address=127.0.0.1:{shop.port}", f"--webhook-cert-dir={tmp_path}")
    space.start(shop.app(replicas=2, start_up=0))
    space.wait_for_pdbs("web-pdb-controller")
    assert controller.logs("webhook_certificate_unusable")
    issue_certificate(shop.plane.authority, tmp_path)
    until(lambda: post(shop, review(shop, "x")).status == 200)


def test_a_replica_that_is_being_evicted_itself_goes_on_answering(shop):
    pod = shop.open()
    shop.controller.process.terminate()
    shop.controller.wait_for("stopping")
    assert (shop.evict(pod), shop.controller.process.wait(30)) == (429, 0)


def test_whoever_loses_the_race_for_the_patch_holds_the_pod_and_restarts_nothing(shop, proxy):
    pod = shop.open()
    proxy.on("patch", "deployments", lambda _: shop.space.annotate("Deployment", "web", {"a": "b"}))
    assert (shop.evict(pod), shop.record(), shop.restarted_at()) == (429, None, None)


def test_a_pdb_that_is_deleted_while_a_claim_is_read_lets_no_pod_go(shop, space, proxy):
    theirs = pdb("theirs", selector({"app": "web"}), minAvailable=1)
    pod = shop.open(others=[theirs], pod=space.mounting("ReadWriteMany"))

    def delete_it(_):
        space.delete(PDB, "theirs")
        shop.controller.wait_for("reason_changed", workload="web", reason="TooFewReplicas")

    proxy.on("get", "persistentvolumeclaims", delete_it, times=1)
    assert shop.evict(pod) == 429
