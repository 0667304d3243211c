"""Keeping `cleanup` from removing the PDBs of a controller that still runs.

A controller makes no PDB for a degraded workload, so one that is removed would not come back.
A controller shows that it runs by renewing its Lease. A Lease that was just released proves nothing
yet, since a standby may take it, so that is waited for too.
"""

import time

import anyio

from pdbctl.cli import published
from pdbctl.cli.cluster import ClusterReads
from pdbctl.controller import leadership
from pdbctl.errors import UserError
from pdbctl.kube.leases import LeaseLock
from pdbctl.kube.transport.errors import ForbiddenError, NotFoundError
from pdbctl.kube.transport.resources import CONFIG_MAPS
from pdbctl.model.objects import ObjectKey
from pdbctl.model.values import format_duration, parse_time
from pdbctl.runtime import election
from pdbctl.settings import loading
from pdbctl.settings.model import Settings

_LEASES_TO_WAIT = 4  # how many lease durations a controller gets to stop in
_RETRIES_TO_WAIT = 3  # how many retry periods a standby gets to take over in
_LONG_AGO = 300  # seconds; it leaves room for the controller's clock to differ from this one


def own_lease(settings: Settings, cluster: ClusterReads) -> ObjectKey:
    return ObjectKey(settings.lease_namespace or cluster.client.namespace, settings.lease_name)


def _lock(cluster: ClusterReads, lease: ObjectKey) -> LeaseLock:
    """A Lease that goes back in time makes a controller list again. A command has no cache."""
    return LeaseLock(cluster.client, lease.namespace, lease.name, on_rewind=lambda: None)


async def wait_until_vacant(settings: Settings, cluster: ClusterReads, lease: ObjectKey) -> None:
    where = {"lease_namespace": lease.namespace, "lease_name": lease.name}
    elector = leadership.elector(cluster.client, settings.model_copy(update=where))
    lock = _lock(cluster, lease)
    seconds = settings.lease_duration * _LEASES_TO_WAIT + _handover_time(settings)
    with anyio.move_on_after(seconds) as patience:
        await elector.wait_until_vacant()
        while await _is_taken_over(settings, lock):
            await elector.wait_until_vacant()
    if patience.cancelled_caught:
        raise UserError(f"a controller still holds the Lease {lease.name}; stop it")


async def _is_taken_over(settings: Settings, lock: LeaseLock) -> bool:
    """Whether a standby takes the Lease that its holder has just let go."""
    record = await lock.read()
    if record is None or not _was_just_released(record):
        return False
    seconds = _handover_time(settings)
    return bool(await election.renewer(lock, record, seconds, every=settings.lease_retry_period))


def _was_just_released(record: election.LeaseRecord) -> bool:
    """Whether the Lease was released so recently that a standby may be about to take it."""
    # A Lease's revision is the time of its last renewal, or of its release.
    if record.holder or not isinstance(record.revision, str):
        return False
    released_at = parse_time(record.revision)
    return released_at is not None and time.time() - released_at < _LONG_AGO


def _handover_time(settings: Settings) -> float:
    return settings.lease_retry_period * _RETRIES_TO_WAIT


async def require_no_controller(settings: Settings, cluster: ClusterReads, *, wait: bool) -> None:
    """Raises if a controller is running. With `wait`, the controller first gets time to stop."""
    lease = await _lease_to_look_at(settings, cluster)
    if wait and lease == own_lease(settings, cluster):
        return  # the clean-up began by waiting for this one
    lock = _lock(cluster, lease)
    try:
        record = await lock.read()
    except ForbiddenError:
        cluster.note(f"the Lease {lock} may not be read, so a controller may still be running")
        return
    if record is None:
        cluster.note(f"the Lease {lock} does not exist, so no controller is taken to be running")
    elif wait:
        await wait_until_vacant(settings, cluster, lease)
    elif record.holder or _was_just_released(record):
        await _refuse_if_renewed(settings, cluster, lock, record)


async def _refuse_if_renewed(
    settings: Settings, cluster: ClusterReads, lock: LeaseLock, record: election.LeaseRecord
) -> None:
    # The Lease records its holder's lease_duration, and a shorter wait could miss a renewal.
    # Only a lease_duration that the user has given overrides it.
    seconds = record.duration
    if not record.holder:
        seconds = _handover_time(settings)
    elif not seconds or "lease_duration" in settings.model_fields_set:
        seconds = settings.lease_duration
    cluster.note(f"waiting up to {format_duration(seconds)} to see if the Lease {lock} is renewed")
    holder = await election.renewer(lock, record, seconds, every=settings.lease_retry_period)
    if holder:
        raise UserError(
            f"a controller is running: {holder} renews the Lease {lock}. Nothing was removed, "
            "since it would not make a degraded workload's PDB again. "
            "Stop it first, or name the namespaces to clean with -n or --namespaces"
        )


async def _lease_to_look_at(settings: Settings, cluster: ClusterReads) -> ObjectKey:
    """The Lease that the user names, or else that of the release in `settings_from`.

    A setting at its default names no Lease, since a copy of the example config sets them all.
    """
    default_name = Settings.model_fields["lease_name"].default
    is_named = settings.lease_namespace or settings.lease_name != default_name
    if is_named or settings.settings_from is None:
        return own_lease(settings, cluster)
    release = ObjectKey(*settings.settings_from)
    try:
        reply = await cluster.client.request("get", CONFIG_MAPS, release.namespace, release.name)
    except (NotFoundError, ForbiddenError):
        return release  # unless told otherwise, the chart names both alike
    text = published.text_in(reply) or ""
    try:
        return ObjectKey(*loading.published_lease(text, release.namespace, release.name))
    except UserError as error:
        raise UserError(
            f"{error}; name the Lease yourself, with --lease-namespace and --lease-name"
        ) from None
