"""Connecting a command to a cluster. Importing this imports the Kubernetes client.

`visit` adopts the release's settings, works out where the user may look, and runs the command's
job. A refusal never passes for a clean result: it ends in an error or a note, with the rights that
the user lacks.
"""

from collections.abc import Awaitable, Callable
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import anyio

from pdbctl.cli import published, roles, terminal
from pdbctl.errors import UserError
from pdbctl.kube.client import Client
from pdbctl.kube.credentials.identity import Credentials
from pdbctl.kube.transport import errors, resources
from pdbctl.loading import rights
from pdbctl.loading.reads import Reads
from pdbctl.loading.source import ClusterSource
from pdbctl.model.objects import Kind
from pdbctl.policy.config import Config
from pdbctl.settings.model import Settings

T = TypeVar("T")


class NeededRights(NamedTuple):
    """The rights that a command needs, for telling a user who lacks some."""

    command: str
    rights: frozenset[rights.Right]
    kinds: tuple[Kind, ...] = ()  # of workload, if not those of the settings


class ClusterReads(Reads):
    """Reads that show their notes and their progress to the user."""

    def __init__(
        self, client: Client, config: Config, namespace: str | None, settings_from: str | None
    ) -> None:
        super().__init__(ClusterSource(client), config, namespace)
        self.client = client
        self.settings_from = settings_from
        self.wanted_in = self.read_in  # where it would read, if it had the rights

    def note(self, message: str, level: str = "note") -> None:
        super().note(message)
        terminal.tell(f"{level}: {message}")

    def progress(self, doing: str) -> AbstractContextManager[Callable[[], None]]:
        return terminal.progress(doing)

    async def require(self, *, node: str | None = None) -> None:
        """Raises if the namespace or the node does not exist, or a typo would look all clear.

        A user who may not read the object is trusted to have spelt its name right.
        """
        for resource, name in ((resources.NAMESPACES, self.namespace), (resources.NODES, node)):
            if not name:
                continue
            try:
                with suppress(errors.ForbiddenError):
                    await self.client.request("get", resource, name=name)
            except errors.NotFoundError:
                raise UserError(f"there is no {resource.kind.lower()} {name}") from None


def visit(
    settings: Settings,
    configure: Callable[[Settings], Config],
    namespace: str | None,
    job: Callable[[ClusterReads], Awaitable[T]],
    *,
    needs: NeededRights,
    may_narrow: bool = False,
    has_no_namespace_flag: bool = False,
) -> T:
    """Connects to the cluster, runs `job` on it, and returns the job's result.

    `configure` makes the config from the user's settings, merged with the release's. A user who is
    refused anything is told which rights of `needs` they lack.

    A user who may not list the whole cluster is told to use -n. With `may_narrow` they get their
    context's namespace instead, and with `has_no_namespace_flag` the job is simply tried.
    """
    visitor = _Visitor(settings, configure, namespace, needs, may_narrow, has_no_namespace_flag)
    return anyio.run(visitor.run, job)


@dataclass(frozen=True)
class _Visitor:
    settings: Settings
    configure: Callable[[Settings], Config]
    namespace: str | None
    needs: NeededRights
    may_narrow: bool
    has_no_namespace_flag: bool

    async def run(self, job: Callable[[ClusterReads], Awaitable[T]]) -> T:
        settings = self.settings
        credentials = Credentials(
            settings.apiserver, settings.kubeconfig, settings.context, share_stderr=True
        )
        async with Client(credentials, retry_reads=True) as client:
            cluster = await self._with_published_settings(client)
            if await self._is_too_wide(cluster):
                cluster = await self._narrowed(cluster)
            try:
                result = await job(cluster)
            except errors.ForbiddenError as error:
                raise await self._explained(error, cluster) from None
            if cluster.was_refused:
                terminal.tell(*await self._how_to_grant(cluster))
            return result

    async def _with_published_settings(self, client: Client) -> ClusterReads:
        try:
            adopted = await published.adopt(client, self.settings)
        except published.ForbiddenSettingsError as error:
            assert self.settings.settings_from
            namespace, name = self.settings.settings_from
            for line in roles.for_config_map(namespace, name):
                error.add_note(line)
            config = self.configure(self.settings)
            cluster = ClusterReads(client, config, self.namespace, settings_from=None)
            raise await self._explained(error, cluster) from None
        config = self.configure(adopted.settings)
        return ClusterReads(client, config, self.namespace, adopted.source)

    async def _is_too_wide(self, cluster: ClusterReads) -> bool:
        """Whether the user has named no namespace, and may not list all those in scope."""
        scope = cluster.config.scope
        if self.namespace or self.has_no_namespace_flag:
            return False
        if scope.namespaced and not self.may_narrow:  # the settings name the namespaces
            return False
        return not await _may_list(cluster.client, scope.read_in)

    async def _narrowed(self, cluster: ClusterReads) -> ClusterReads:
        """Narrows the reads to the namespace of the user's context, or raises if it may not."""
        own = cluster.client.namespace
        if not self.may_narrow:
            refusal = UserError(
                f"you may not list {resources.BUDGETS} across the cluster; "
                f"for one namespace, use -n, such as -n {own}"
            )
            raise await self._explained(refusal, cluster)
        config = cluster.config.looking_at(own)
        narrowed = ClusterReads(cluster.client, config, own, cluster.settings_from)
        narrowed.note(f"you may not list the whole cluster, so this covers only namespace {own}")
        narrowed.wanted_in = cluster.read_in
        return narrowed

    async def _explained(self, error: UserError, cluster: ClusterReads) -> UserError:
        for line in await self._how_to_grant(cluster):
            error.add_note(line)
        return error

    async def _how_to_grant(self, cluster: ClusterReads) -> list[str]:
        needs = self.needs
        kinds = needs.kinds or cluster.config.kinds
        try:
            lacking = await rights.lacking(cluster.client, needs.rights, kinds, cluster.wanted_in)
        except errors.KubeError:
            return []  # the refusal itself is still told
        return roles.for_rights(needs.command, lacking)


async def _may_list(client: Client, namespaces: list[str]) -> bool:
    """Whether the user may list PDBs in all these namespaces.

    Only PDBs are tried. A user who may list those but lacks another right then gets an error, and
    not an all-clear for fewer namespaces.
    """
    try:
        for namespace in namespaces:
            await client.request("list", resources.BUDGETS, namespace, query={"limit": 1})
    except errors.ForbiddenError:
        return False
    return True
