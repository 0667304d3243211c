"""It fails open, and trusts no request."""

import json
import secrets
import socket
import ssl
import threading
import time
from contextlib import ExitStack

import pytest
import trustme
import urllib3

from tests.sandbox.api import PDB
from tests.sandbox.control_plane import free_port
from tests.sandbox.objects import pdb, selector
from tests.sandbox.proxy import LOSE_REPLY, Reply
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


def test_evictions_pass_when_pdbctl_is_down(shop):
    pod = shop.open()
    shop.controller.kill()
    assert shop.evict(pod) == 201


@pytest.mark.parametrize("trouble", ["slow", "failing", "a lost reply", "a conflict"])
def test_a_request_that_cannot_be_decided_yet_gets_429(shop, space, proxy, trouble):
    pod = shop.open()
    done = threading.Event()
    shop.cordon(*shop.nodes)

    def hold(_request):
        done.wait(30)

    faults = {
        "slow": ("get", "deployments", hold),
        "failing": ("get", "deployments", Reply(500)),
        "a lost reply": ("patch", "pods", LOSE_REPLY),
        "a conflict": ("patch", "pods", lambda _: space.annotate("Pod", pod, {"a": "b"})),
    }
    proxy.on(*faults[trouble], times=1)
    assert shop.evict(pod) == 429
    assert space.detached() == ([pod] if trouble == "a lost reply" else [])
    done.set()
    assert (shop.evict(pod), space.detached()) == (429, [pod])
    assert len(space.pods()) <= 2


@pytest.mark.parametrize(
    ("verb", "resource"), [("patch", "pods"), ("get", "nodes"), ("get", "persistentvolumeclaims")]
)
def test_a_refusal_lets_the_pod_go_and_is_reported(shop, space, proxy, verb, resource):
    space.start(shop.app(pod=space.mounting("ReadWriteMany") if "claims" in resource else None))
    shop.run(errors=True)
    proxy.on(verb, resource, Reply(403, "Forbidden"))
    pod = space.pods()[0]
    assert shop.evict(pod) == 201
    assert shop.controller.wait_for("surge_skipped")["pod"] == pod
    event = shop.event("SurgeSkipped")
    cause = "claims may not be read" if "claims" in resource else "injected"
    assert (event["type"], cause in event["message"]) == ("Warning", True)


def test_a_held_pod_is_answered_from_the_cache_and_no_annotation_frees_it(shop, space, proxy):
    pod = shop.open()
    with proxy.holding("pods"):  # so that only the reply to its own patch can tell it
        shop.hold_the_replacement(pod)
        own = {"metadata": {"annotations": {"pdbctl/read-live": "true"}}}
        assert not post(shop, review(shop, pod, object=own)).json()["response"]["allowed"]
        proxy.on(("get", "list"), None, Reply(500))
        assert not post(shop, review(shop, pod, object=own)).json()["response"]["allowed"]
        assert b"has started a replacement" in shop.api.really_evict(space.name, pod).data
        assert len(shop.controller.logs("webhook_failed")) == 1


def test_only_surges_off_a_draining_node_are_limited(shop, space):
    space.start(*(shop.app(f"app-{number}", start_up=0) for number in range(25)))
    shop.run()
    shop.kubectl("taint", "node", *shop.nodes, "full:NoSchedule")
    pods = space.pods()
    started = time.monotonic()
    assert {shop.evict(pod) for pod in pods} == {429}
    assert 10 <= len(space.detached()) <= 11 + (time.monotonic() - started) // 10 < 25
    shop.cordon(*shop.nodes)
    assert {shop.evict(pod) for pod in pods} == {429}
    assert sorted(space.detached()) == sorted(pods)


def test_bodies_that_never_end_crowd_out_no_eviction_and_log_no_error(shop):
    pod = shop.open()
    context = ssl.create_default_context(cafile=shop.plane.ca_file)
    head = b"POST /evictions HTTP/1.1\r\nHost: pdbctl\r\nContent-Length: 1048576\r\n\r\n"
    hung_up = 0
    with ExitStack() as stack:
        for _ in range(30):
            plain = socket.create_connection(("127.0.0.1", shop.port), timeout=30)
            caller = stack.enter_context(context.wrap_socket(plain, server_hostname="127.0.0.1"))
            try:
                caller.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 8192)
                caller.sendall(head + b" " * 1_000_000)
            except OSError:
                hung_up += 1
        assert shop.evict(pod) == 429
    assert 0 < hung_up <= 22
    assert shop.controller.http("/healthz").status == 200  # so it has seen the connections close
    assert post(shop, review(shop, "x", padding="x" * 500_000)).status == 200
    assert not shop.controller.logs(level="error")


def test_requests_that_no_api_server_would_send_change_nothing(shop, proxy):
    pod = shop.open()
    before = shop.pod(pod)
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
    assert (shop.pod(pod), proxy.seen("patch", "pods")) == (before, [])


def test_the_certificate_is_rotated(shop, tmp_path):
    shop.run()
    folder = shop.plane.folder / f"tls-{shop.port}"
    other = trustme.CA()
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


def test_a_pdb_that_is_deleted_while_a_claim_is_read_lets_no_pod_go(shop, space, proxy):
    theirs = pdb("theirs", selector({"app": "web"}), minAvailable=1)
    pod = shop.open(others=[theirs], pod=space.mounting("ReadWriteMany"))

    def delete_it(_):
        space.delete(PDB, "theirs")
        shop.controller.wait_for("reason_changed", workload="web", reason="TooFewReplicas")

    proxy.on("get", "persistentvolumeclaims", delete_it, times=1)
    assert shop.evict(pod) == 429
