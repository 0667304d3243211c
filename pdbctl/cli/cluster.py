"""Reading a cluster once, for a command. Importing this imports the Kubernetes client."""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from typing import TypeVar

import anyio
from msgspec.structs import replace

from pdbctl.cli import published, terminal
from pdbctl.cli.inputs import Stores, build_stores
from pdbctl.errors import UserError
from pdbctl.inventory.census import Census
from pdbctl.kube import codecs, errors, resources
from pdbctl.kube.client import Client
from pdbctl.kube.codecs import Codec
from pdbctl.kube.credentials import Credentials
from pdbctl.kube.reader import Reader
from pdbctl.model.objects import Kind, Namespace, ObjectKey, Workload
from pdbctl.policy.config import Config
from pdbctl.settings.model import Settings

T = TypeVar("T")


class Cluster:
    def __init__(
        self, client: Client, config: Config, namespace: str | None, settings_from: str | None
    ) -> None:
        self.client = client
        self.config = config
        self.namespace = namespace or ""
        self.read_in = [namespace] if namespace else config.read_in
        self.settings_from = settings_from
        self.notes: list[str] = []  # what was left out

    def note(self, message: str) -> None:
        self.notes.append(message)
        terminal.note(f"note: {message}")

    async def optional(
        self, codec: Codec[T], without: str, *, everywhere: bool = False
    ) -> list[T] | None:
        """None, with a note of what is left out, if these may not be listed."""
        try:
            if everywhere:
                return [each async for each in Reader(self.client, codec).each()]
            return [each async for each in self.each(codec)]
        except errors.ForbiddenError:
            self.note(f"{codec.resource.plural} may not be listed, so {without}")
            return None

    def _is_in_scope(self, key: ObjectKey, _: object) -> bool:
        return self.config.covers(key.namespace)

    async def each(self, codec: Codec[T], *, metadata_only: bool = False) -> AsyncIterator[T]:
        """Every such object in scope, a page at a time."""
        with terminal.progress(f"Reading {codec.resource.plural}") as advance:
            for namespace in self.read_in:
                reader = Reader(self.client, codec, namespace, self._is_in_scope)
                async for item in reader.each(metadata_only=metadata_only):
                    advance()
                    yield item

    async def namespaces(self) -> list[Namespace]:
        codec, without = codecs.namespaces(self.config), "labels and annotations are left out"
        if self.read_in == [""]:
            return await self.optional(codec, f"their {without}", everywhere=True) or []
        found = []
        for name in self.read_in:
            try:
                if named := await Reader(self.client, codec).get(ObjectKey("", name)):
                    found.append(named)
                elif self.namespace:
                    raise UserError(f"there is no namespace {name}")
            except errors.ForbiddenError:
                self.note(f"namespace {name} may not be read, so its {without}")
                found.append(Namespace(name, is_forbidden=True))
        return found

    async def require(self, *, node: str | None = None) -> None:
        """A misspelt name must not look like a clean result. Without permission, it is trusted."""
        for resource, name in ((resources.NAMESPACES, self.namespace), (resources.NODES, node)):
            try:
                if name:
                    await self.client.request("get", resource, name=name)
            except errors.NotFoundError:
                raise UserError(f"there is no {resource.kind.lower()} {name}") from None
            except errors.ForbiddenError:
                pass

    async def stores(
        self, namespaces: list[Namespace], *, quiet_about_rollouts: bool = False
    ) -> Stores:
        config = self.config
        workloads: list[Workload] = []
        for kind in self.config.kinds:
            try:
                workloads += [each async for each in self.each(codecs.workloads(kind, config))]
            except (errors.NotFoundError, errors.ForbiddenError) as error:
                if kind is not Kind.ROLLOUT:
                    raise
                config = replace(config, kinds=tuple(each for each in config.kinds if each != kind))
                if not quiet_about_rollouts:
                    terminal.note(f"warning: leaving Rollouts out: {error}")
                elif isinstance(error, errors.ForbiddenError):
                    self.note("rollouts may not be listed, so any count as an operator's pods")
        budgets = [
            budget
            async for budget in self.each(
                codecs.DETAILED_BUDGETS if config.reads_details else codecs.BUDGETS
            )
        ]
        return build_stores(config, namespaces, workloads, budgets)

    async def claims(self, keys: Iterable[ObjectKey]) -> dict[tuple[str, str], bool]:
        """Whether each can be shared between nodes. One that may not be read is left out."""
        reader, found = Reader(self.client, codecs.CLAIM_IS_SHARED), {}
        try:
            for key in dict.fromkeys(keys):
                found[key.namespace, key.name] = bool(await reader.get(key))
        except errors.ForbiddenError:
            self.note("claims may not be read, so they are taken to rule surge out")
        return found

    async def look_up_pods(self, stores: Stores) -> None:
        """One list shows under whose selectors the live pods are."""
        censuses = {name: Census(store) for name, store in stores.items()}
        try:
            async for pod in self.each(codecs.PODS, metadata_only=True):
                if pod.namespace in censuses:
                    censuses[pod.namespace].add(pod)
        except errors.ForbiddenError as error:
            if any(store.users.any_in_doubt() for store in stores.values()):
                raise
            terminal.note(f"warning: going by templates alone: {error}")
        for name, store in stores.items():
            store.record(censuses[name])


def visit(
    settings: Settings,
    configure: Callable[[Settings], Config],
    namespace: str | None,
    job: Callable[[Cluster], Awaitable[T]],
    *,
    may_narrow: bool = False,
) -> T:
    """`configure` gets the settings with those that `settings_from` names laid under them.

    With `may_narrow`, someone who may not list the cluster gets their context's namespace.
    """

    async def connected() -> T:
        credentials = Credentials(
            settings.apiserver, settings.kubeconfig, settings.context, share_stderr=True
        )
        async with Client(credentials, retry_reads=True) as client:
            adopted, source = await published.adopt(client, settings)
            config = configure(adopted)
            is_named = namespace or (config.namespaced and not may_narrow)
            if is_named or await _may_list(client, config.read_in):
                return await job(Cluster(client, config, namespace, source))
            own = client.namespace
            if not may_narrow:
                raise UserError(
                    f"you may not list {resources.BUDGETS} across the cluster; "
                    f"for one namespace, use -n, such as -n {own}"
                )
            cluster = Cluster(client, config.looking_at(own), own, source)
            cluster.note(f"you may not list the whole cluster, so this covers only namespace {own}")
            return await job(cluster)

    return anyio.run(connected)


async def _may_list(client: Client, namespaces: list[str]) -> bool:
    """One who may, but lacks another right, gets that error rather than a narrower all-clear."""
    try:
        for each in namespaces:
            await client.request("list", resources.BUDGETS, each, query={"limit": 1})
    except errors.ForbiddenError:
        return False
    return True
