"""The election that the settings describe."""

import secrets
import socket
from collections.abc import Callable
from functools import partial

from pdbctl.controller import failures
from pdbctl.kube.client import Client
from pdbctl.kube.leases import LeaseLock
from pdbctl.runtime.election import Elector, Timing
from pdbctl.settings.model import Settings


def elector(
    client: Client, settings: Settings, on_rewind: Callable[[], None] = lambda: None
) -> Elector:
    namespace = settings.lease_namespace or client.namespace
    return Elector(
        LeaseLock(client, namespace, settings.lease_name, on_rewind),
        f"{socket.gethostname()}_{secrets.token_hex(4)}",
        Timing(settings.lease_duration, settings.lease_renew_deadline, settings.lease_retry_period),
        partial(failures.report, "lease_failed"),
    )
