"""`check`'s findings for some refused pods, from only the objects that bear on them."""

import time
from collections.abc import AsyncIterator, Iterable
from contextlib import suppress
from typing import TypeVar

from pdbctl.controller.context import Context
from pdbctl.drain.check import DrainCheck
from pdbctl.drain.findings import Finding
from pdbctl.drain.survey import Circumstances
from pdbctl.inventory.store import NamespaceStore
from pdbctl.inventory.view import NamespaceView
from pdbctl.kube import codecs, errors
from pdbctl.kube.reader import Reader
from pdbctl.model import limits, pods
from pdbctl.model.objects import Budget, Namespace, ObjectKey, Pod, WorkloadKey
from pdbctl.model.selectors import Selector
from pdbctl.policy.config import Config
from pdbctl.runtime.turns import in_turns

T = TypeVar("T")

_MOST_READ_SINGLY = 10


class Judge:
    def __init__(self, context: Context) -> None:
        self._context = context

    @property
    def _config(self) -> Config:
        return self._context.stores.config  # which has the windows of the moment

    async def view_of(self, namespace: str) -> NamespaceView:
        """A drain knows no scope, so PDBs that are not cached are listed."""
        if self._config.covers(namespace):
            return self._context.stores[namespace]
        store = NamespaceStore(self._config.for_check())
        with suppress(errors.ForbiddenError):
            reader = Reader(self._context.client, codecs.DETAILED_BUDGETS, namespace)
            async for budget in reader.each():
                store.put_budget(budget.name, budget)
        return store

    async def blocks(
        self, view: NamespaceView, budgets: list[Budget], refused: list[Pod]
    ) -> list[Finding]:
        """`refused` are of one node and namespace, and under these budgets."""
        namespace, store = refused[0].namespace, NamespaceStore(self._config.for_check())
        store.put_namespace(view.namespace or Namespace(namespace))
        found = await self._pods(namespace, {each.spec.selector for each in budgets})
        blocked = set(filter(None, map(pods.workload_of, refused)))
        makers = {*filter(None, map(pods.workload_of, found.values())), *blocked}
        if len(budgets) > 1:  # a fix must not take away the PDB that an idle workload will need
            makers.update(key for key in view.workloads if not view.workloads[key].replicas)
        async for key in in_turns(sorted(makers)):
            cached = None if key in blocked else view.workloads.get(key)
            codec = codecs.workloads(key.kind, store.config)
            store.put_workload(key, cached or await self._get(codec, namespace, key.name))
        found |= await self._pods(namespace, _partly_selected(store, blocked, budgets))
        names: set[str] = set()
        async for pod in in_turns(found.values()):
            with limits.bounded():
                names.update(each.name for each in view.budgets_selecting(pod.labels))
        async for budget in self._with_details(namespace, names):
            store.put_budget(budget.name, budget)
        shared = await self._shared_claims(store, blocked)
        circumstances = Circumstances(
            time.time(),
            refused[0].node,
            is_claim_shared=lambda _, name: name in shared,
        )
        check = DrainCheck(store, namespace, circumstances)
        async for pod in in_turns(found.values()):
            check.add(pod)
        blocks = check.blocks()
        if check.gaps and not blocks:
            raise errors.UnreadableError(f"not checked: {check.gaps[0]}")
        return blocks

    async def _with_details(self, namespace: str, names: set[str]) -> AsyncIterator[Budget]:
        """The cache does not keep who manages a PDB, and a fix depends on it."""
        reader = Reader(self._context.client, codecs.DETAILED_BUDGETS, namespace)
        if len(names) > _MOST_READ_SINGLY or self._context.settings.dry_run:  # which may only list
            async for each in reader.each():
                if each.name in names:
                    yield each
        else:
            for name in names:
                if budget := await reader.get(ObjectKey(namespace, name)):
                    yield budget

    async def _pods(self, namespace: str, selectors: Iterable[Selector | None]) -> dict[str, Pod]:
        reader = Reader(self._context.client, codecs.PODS, namespace)
        return {pod.name: pod for each in selectors if each async for pod in reader.each(each)}

    async def _shared_claims(self, view: NamespaceView, keys: set[WorkloadKey]) -> set[str]:
        workloads = filter(None, map(view.workloads.get, keys if self._config.has_webhook else ()))
        return {
            claim
            for each in workloads
            if each.rolling and each.replicas == 1
            for claim in each.rolling.claims
            if await self._get(codecs.CLAIM_IS_SHARED, each.key.namespace, claim)
        }

    async def _get(self, codec: codecs.Codec[T], namespace: str, name: str) -> T | None:
        """As in `check`, what may not be read is left out."""
        with suppress(errors.ForbiddenError):
            return await Reader(self._context.client, codec).get(ObjectKey(namespace, name))
        return None


def _partly_selected(
    view: NamespaceView, keys: set[WorkloadKey], budgets: list[Budget]
) -> set[Selector | None]:
    """Their other pods show whether a rollout is under way."""
    return {
        each.selector
        for each in filter(None, map(view.workloads.get, keys))
        if not any(pods.surely_selects(budget.spec.selector, each) for budget in budgets)
    }
