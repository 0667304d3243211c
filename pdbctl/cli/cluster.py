"""Reading a cluster once, for a command. Importing this imports the Kubernetes client."""

from collections.abc import AsyncIterator, Awaitable, Callable
from typing import TypeVar

import anyio
from msgspec.structs import replace

from pdbctl.cli import terminal
from pdbctl.cli.inventory import Views, build_views
from pdbctl.controller.lookups import look_up_budget
from pdbctl.core.config import Config
from pdbctl.core.errors import UserError
from pdbctl.core.model import Kind, Namespace, ObjectKey, Workload
from pdbctl.kube import codecs, errors, resources
from pdbctl.kube.client import Client
from pdbctl.kube.codecs import Codec
from pdbctl.kube.credentials import Credentials
from pdbctl.kube.reader import Reader
from pdbctl.settings.model import Settings

T = TypeVar("T")


class Cluster:
    def __init__(self, client: Client, config: Config, namespace: str | None) -> None:
        self.client = client
        self._config = config
        self._namespace = namespace or ""

    async def each(self, codec: Codec[T]) -> AsyncIterator[T]:
        """Every such object in scope, a page at a time."""
        reader = Reader(
            self.client, codec, self._namespace, lambda key, _: self._config.covers(key.namespace)
        )
        with terminal.progress(f"Reading {codec.resource.plural}") as advance:
            async for item in reader.each():
                advance()
                yield item

    async def namespaces(self) -> list[Namespace]:
        reader = Reader(self.client, codecs.NAMESPACES)
        if not self._namespace:
            return [namespace async for namespace in reader.each()]
        if (named := await reader.get(ObjectKey("", self._namespace))) is None:
            raise UserError(f"there is no namespace {self._namespace}")
        return [named]

    async def require(self, *, node: str | None = None) -> None:
        """A misspelt name must not look like a clean result. Without permission, it is trusted."""
        for resource, name in ((resources.NAMESPACES, self._namespace), (resources.NODES, node)):
            try:
                if name:
                    await self.client.request("get", resource, name=name)
            except errors.NotFoundError:
                raise UserError(f"there is no {resource.kind.lower()} {name}") from None
            except errors.ForbiddenError:
                pass

    async def views(
        self, namespaces: list[Namespace], *, quiet_about_rollouts: bool = False
    ) -> Views:
        config = self._config
        workloads: list[Workload] = []
        for kind in self._config.kinds:
            try:
                workloads += [each async for each in self.each(codecs.workloads(kind, config))]
            except (errors.NotFoundError, errors.ForbiddenError) as error:
                if kind is not Kind.ROLLOUT:
                    raise
                config = replace(config, kinds=tuple(each for each in config.kinds if each != kind))
                if not quiet_about_rollouts:
                    terminal.note(f"warning: leaving Rollouts out: {error}")
        budgets = [budget async for budget in self.each(codecs.BUDGETS)]
        return build_views(config, namespaces, workloads, budgets)

    async def look_up_pods(self, views: Views) -> None:
        with terminal.progress("Looking up the pods of other PDBs") as advance:
            for namespace, view in views.items():
                for name in sorted(view.users.in_doubt):
                    await look_up_budget(self.client, view, ObjectKey(namespace, name))
                    advance()


def visit(
    settings: Settings,
    config: Config,
    namespace: str | None,
    job: Callable[[Cluster], Awaitable[T]],
) -> T:
    async def connected() -> T:
        async with Client(
            Credentials(settings.apiserver, settings.kubeconfig, settings.context)
        ) as client:
            return await job(Cluster(client, config, namespace))

    return anyio.run(connected)
