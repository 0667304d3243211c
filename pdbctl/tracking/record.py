"""What is kept of each drain. Every later release must read it, so fields may only be added.

Times are in seconds since the epoch.
"""

from collections.abc import Mapping
from typing import Annotated, NamedTuple

import msgspec
from msgspec import Meta, Struct

KEY = "drains.json"
VERSION = 1
CORRUPT_KEY = "drains.corrupt"  # and then "drains.corrupt.2", and so on
LARGEST = 512 * 2**10  # bytes
_ROOM_FOR_THE_TIMES = 100  # bytes, for the two that say what was dropped
MOST_BLOCKS = 100  # of one drain
MOST_OUTAGES = 500  # of one drain, which is more pods than a node can have
_LONGEST_ERROR = 200  # characters

Seconds = Annotated[float, Meta(ge=0, lt=10**11)]  # any more would not be a date


class BlockName(NamedTuple):
    namespace: str
    pdb: str | None
    code: str


class Block(Struct, omit_defaults=True):
    namespace: str
    pdb: str | None
    code: str
    seconds: Seconds = 0  # in all, up to `since`
    since: Seconds | None = None  # only while it lasts

    @property
    def name(self) -> BlockName:
        return BlockName(self.namespace, self.pdb, self.code)

    def seconds_by(self, now: float) -> float:
        lasting = 0 if self.since is None else max(now - self.since, 0)
        return round(self.seconds + lasting, 1)


class Outage(Struct, omit_defaults=True, eq=False):
    namespace: str
    workload: str  # as Kind/name
    started: Seconds
    cause: str
    seconds: Seconds | None = None  # None while it lasts
    approximate: bool = False


class Drain(Struct, omit_defaults=True, eq=False):
    node: str
    node_uid: str
    started: Seconds
    seconds: Seconds = 0  # while it is under way, up to the last change that was seen
    outcome: str | None = None  # None while it is under way
    pods_moved: int = 0
    pods_left: int = 0
    blocks: list[Block] = []
    dark: list[Outage] = []
    approximate: bool = False  # part of it was seen late, or not at all
    waiting: bool = False  # no pod has begun to leave, and no block has been reported
    waited: Seconds = 0  # from its start until that ceased to be so
    surged: int = 0  # how many of the pods that moved had their replacement first

    @property
    def ended(self) -> float:
        return self.started + self.seconds

    @property
    def is_over(self) -> bool:
        return bool(self.outcome) and all(outage.seconds is not None for outage in self.dark)

    def stop_waiting(self, moment: float) -> None:
        """Notes that the drain was moving by then. The earliest such moment counts."""
        waited = round(max(moment - self.started, 0), 1)
        if self.waiting or waited < self.waited:
            self.waiting = False
            self.waited = waited

    def note_blocks(self, present: Mapping[BlockName, float], now: float) -> bool:
        """Updates the blocks, given when each present one began. Returns whether any changed."""
        before = [(block.seconds, block.since) for block in self.blocks]
        recorded = {block.name for block in self.blocks}
        new_names = (name for name in present if name not in recorded)
        new = [Block(name.namespace, name.pdb, name.code) for name in new_names]
        room = max(MOST_BLOCKS - len(self.blocks), 0)
        self.blocks += new[:room]
        for block in self.blocks:
            if block.name in present:
                began = round(max(present[block.name], self.started), 1)
                block.since = min(block.since or began, began)
            else:
                block.seconds = block.seconds_by(now)
                block.since = None
        return before != [(block.seconds, block.since) for block in self.blocks]


class _Versioned(Struct):
    version: int


class Record(Struct, omit_defaults=True):
    version: int
    drains: list[Drain]
    written: Seconds = 0
    # What was dropped to make room had ended by these times.
    drains_dropped_until: Seconds = 0
    blocks_dropped_until: Seconds = 0  # only those of drains that moved nothing


def empty() -> Record:
    return Record(VERSION, [])


class CorruptError(Exception):
    pass


class LaterVersionError(Exception):
    pass


def decode(text: str) -> Record:
    try:
        version = msgspec.json.decode(text, type=_Versioned).version
        if version > VERSION:
            raise LaterVersionError(f"it has version {version}, and this release knows {VERSION}")
        return msgspec.json.decode(text, type=Record)
    except (msgspec.DecodeError, RecursionError) as error:
        raise CorruptError(f"it is corrupt: {str(error)[:_LONGEST_ERROR]}") from None


def corrupt_keys(data: Mapping[str, str]) -> list[str]:
    """The keys of a ConfigMap that hold records which could not be decoded."""
    return sorted(key for key in data if key.startswith(CORRUPT_KEY))


def key_for_corrupt(data: Mapping[str, str]) -> str:
    """Where to keep the ConfigMap's present record, so that no earlier one is overwritten."""
    key = CORRUPT_KEY
    number = 1
    while key in data and data[key] != data[KEY]:
        number += 1
        key = f"{CORRUPT_KEY}.{number}"
    return key


def encode(record: Record, now: float) -> str:
    """The record as JSON, after stamping it with the time and trimming it to fit, in place."""
    record.written = round(now, 1)
    trim(record, now)
    return msgspec.json.encode(record).decode()


def trim(record: Record, now: float) -> None:
    """Drops the blocks of drains that moved nothing, and then whole drains, the oldest first."""
    record.drains.sort(key=lambda drain: drain.started)
    excess = _size(record) + _ROOM_FOR_THE_TIMES - LARGEST
    if excess <= 0:
        return
    # A drain that is still under way, or whose outage lasts, is the last to be dropped.
    oldest_first = sorted(record.drains, key=lambda drain: (not drain.is_over, drain.ended))
    for drain in oldest_first:
        if excess <= 0:
            break
        if drain.blocks and not drain.pods_moved:
            excess -= _size(drain.blocks)
            drain.blocks = []
            ended = drain.ended if drain.outcome else now
            record.blocks_dropped_until = max(record.blocks_dropped_until, round(ended, 1))
    dropped = set[Drain]()
    for drain in oldest_first:
        if excess <= 0:
            break
        excess -= _size(drain)
        dropped.add(drain)
        record.drains_dropped_until = max(record.drains_dropped_until, round(drain.ended, 1))
    record.drains = [drain for drain in record.drains if drain not in dropped]


def _size(value: object) -> int:
    return len(msgspec.json.encode(value))
