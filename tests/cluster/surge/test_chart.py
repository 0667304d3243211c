"""Through the chart's own certificate, Service and ServiceAccount."""

import base64

from tests.sandbox.darkness import Darkness
from tests.sandbox.helm import Release
from tests.sandbox.space import Space
from tests.sandbox.webhook import wait_until_called

KIND = "ValidatingWebhookConfiguration"


def test_install_upgrade_evict_and_uninstall(plane, space, start, bare_shop, tmp_path):
    shop, home = bare_shop, Space(plane.api, f"{space.name}-system")
    settings = {"surge": True, "webhook_address": f"127.0.0.1:{shop.port}"}
    release = Release(plane, home.name).install(surge={"enabled": True}, settings=settings)
    try:
        certificate = home.get("Secret", "pdbctl-webhook")["data"]
        release.upgrade(surge={"enabled": True}, settings=settings, replicas=1)
        assert home.get("Secret", "pdbctl-webhook")["data"] == certificate
        for name, content in certificate.items():
            (tmp_path / name).write_bytes(base64.b64decode(content))
        # The API server then calls loopback, and still verifies the Service's own name.
        outside = {"type": "ExternalName", "externalName": "localhost"}
        unset = dict.fromkeys(("clusterIP", "clusterIPs", "ipFamilies", "ipFamilyPolicy"))
        home.patch("Service", "pdbctl-webhook", {"spec": outside | unset})
        space.start(shop.app())
        controller = start(
            f"--webhook-cert-dir={tmp_path}",
            kubeconfig=plane.write_kubeconfig(token=release.token()),
            env=release.environment(),
        )
        wait_until_called(plane.api, space.name, controller)
        darkness = Darkness(plane.api, space.name)
        assert "pdbctl has started a replacement" in shop.drain(shop.node_of(space.pods()[0]))
        shop.event("SurgeFinished")
        assert not darkness.seconds()
        calls = controller.metric("pdbctl_webhook_duration_seconds_count")
        plane.api.evict(home.name, "pdbctl-abc-abcde")
        assert controller.metric("pdbctl_webhook_duration_seconds_count") == calls
        controller.stop()
    finally:
        release.uninstall()
    assert not plane.api.get(KIND, None, "pdbctl-webhook")
