"""Reading a whole cluster or its dump, and choosing nodes in it, as `rehearse` and `nodes` do."""

import time
from collections.abc import Awaitable, Callable
from typing import Generic, NamedTuple, TypeVar

import anyio

from pdbctl.cli import inputs, published, terminal
from pdbctl.cli.cluster import NeededRights, visit
from pdbctl.errors import UserError
from pdbctl.kube.decoding import topology
from pdbctl.loading.dump import Dump
from pdbctl.loading.dump_reads import DumpReads
from pdbctl.loading.manifests.files import read_all
from pdbctl.loading.reads import Reads
from pdbctl.model.objects import Kind
from pdbctl.model.selector_syntax import parse_selector
from pdbctl.model.selectors import Selector
from pdbctl.placement.objects import SizedNode
from pdbctl.policy.config import Config
from pdbctl.settings.model import Settings

T = TypeVar("T")


class NodeFlags(NamedTuple):
    """Which nodes `--selector` or `--node` asks for."""

    selector: Selector
    names: list[str]  # with none, the selector picks them

    @classmethod
    def of(cls, labels: str | None, names: list[str] | None = None) -> "NodeFlags":
        if labels is not None and names:
            raise UserError("give only one of --selector and --node")
        try:
            return cls(parse_selector(labels or ""), list(dict.fromkeys(names or ())))
        except ValueError as error:
            raise UserError(f"bad value {labels!r} for --selector: {error}") from None

    def among(self, nodes: list[SizedNode]) -> list[str]:
        labels = {node.name: node.labels for node in nodes}
        for name in self.names:
            if name not in labels:
                raise UserError(f"there is no node {name}")
        names = self.names or sorted(name for name in labels if self.selector.matches(labels[name]))
        if not names:
            raise UserError(f"no node matches {self.selector}" if nodes else "there are no nodes")
        return names


class Visit(NamedTuple):
    """What a command's own loader starts from."""

    reads: Reads
    nodes: list[SizedNode]
    chosen: list[str]
    now: float  # for a dump, when it was made
    managed_kinds: tuple[Kind, ...]  # those that the controller gives PDBs


class WholeClusterReader(Generic[T]):
    """Lists the nodes of a cluster or a dump, and then has the command's `load` read the rest."""

    def __init__(
        self, settings: Settings, choice: NodeFlags, load: Callable[[Visit], Awaitable[T]]
    ) -> None:
        self._settings = settings
        self._choice = choice
        self._load = load
        self._now = time.time()
        self._managed_kinds: tuple[Kind, ...] = ()

    def read(self, dumps: list[str] | None, needs: NeededRights) -> T:
        if dumps:
            return self._from_a_dump(dumps)
        return visit(
            self._settings,
            configure=self._configure,
            namespace=None,
            job=lambda cluster: self._visit(cluster, self._now),
            needs=needs,
            has_no_namespace_flag=True,
        )

    def _from_a_dump(self, paths: list[str]) -> T:
        """Loads from a dump, which is then let go, since what follows needs the memory."""
        dump = Dump(read_all(paths, []))
        adopted = published.adopt_from_dump(dump, self._settings)
        reads = DumpReads(dump, self._configure(adopted.settings))
        if reads.conflicts:  # no answer would hold without the pods of a namespace that has one
            raise UserError("\n".join(map(str, reads.conflicts)))
        if dump.skipped:
            reads.note(f"skipped {inputs.describe_skipped(dump.skipped)}")
        loaded = anyio.run(self._visit, reads, dump.made_at or self._now)
        terminal.notes(reads.notes)
        return loaded

    def _configure(self, adopted: Settings) -> Config:
        config = adopted.config(self._now)
        self._managed_kinds = config.kinds
        return inputs.looking_at_everything(config)

    async def _visit(self, reads: Reads, now: float) -> T:
        nodes = [node async for node in reads.each(topology.NODES)]
        chosen = self._choice.among(nodes)
        return await self._load(Visit(reads, nodes, chosen, now, self._managed_kinds))
