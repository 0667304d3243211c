"""What `check` reports."""

from enum import StrEnum

from msgspec import Struct

Command = tuple[str, ...]  # the arguments of kubectl, after the namespace


class Severity(StrEnum):
    """Worst first. Of a block, it says whether any amount of waiting would end it."""

    PERMANENT = "permanent"
    TEMPORARY = "temporary"
    WARNING = "warning"
    NOTICE = "notice"

    @property
    def rank(self) -> int:
        return list(Severity).index(self)


class Code(StrEnum):
    MULTIPLE_BUDGETS = "MultipleBudgets"
    SYNC_FAILED = "SyncFailed"
    NEVER_ALLOWS_EVICTION = "NeverAllowsEviction"
    STALE_STATUS = "StaleStatus"
    NO_HEADROOM = "NoHeadroom"
    NOWHERE_TO_GO = "NowhereToGo"
    BLOCKS_AT_MINIMUM = "BlocksAtMinimum"
    INVALID_ANNOTATION = "InvalidAnnotation"
    UNPROTECTED = "Unprotected"
    SELECTS_NOTHING = "SelectsNothing"
    GOES_DARK = "GoesDark"
    PROTECTS_NOTHING = "ProtectsNothing"
    BARE_POD = "BarePod"
    LOCAL_STORAGE = "LocalStorage"
    DO_NOT_DISRUPT = "DoNotDisrupt"

    @property
    def rank(self) -> int:
        return _RANKS[self]

    @property
    def severity(self) -> Severity:
        """The worst that a finding with this code can be."""
        if self.rank >= Code.GOES_DARK.rank:
            return Severity.NOTICE
        if self.rank >= Code.NOWHERE_TO_GO.rank:
            return Severity.WARNING
        return Severity.TEMPORARY if self.rank >= Code.STALE_STATUS.rank else Severity.PERMANENT


_RANKS = {code: rank for rank, code in enumerate(Code)}


class Finding(Struct, frozen=True):
    code: Code
    message: str
    fix: str
    commands: tuple[Command, ...] = ()
    pdbs: tuple[str, ...] = ()
    workloads: tuple[str, ...] = ()
    pods: tuple[str, ...] = ()  # a block's, or a notice's; a warning has none
    pod_count: int = 0
    namespace: str = ""
    managed_by: str | None = None
    ends_by_itself: bool = False  # though its code is one of the permanent ones
    awaits_the_scheduler: bool = False  # so waiting helps only if room is made
    is_left_to_surge: bool = False
    obstacle: str | None = None  # why surge, though it is on, would not help

    @property
    def severity(self) -> Severity:
        return Severity.TEMPORARY if self.ends_by_itself else self.code.severity


class Paced(Struct, frozen=True):
    """A budget that lets a node's pods go, but not all at once."""

    namespace: str
    pdb: str
    pods: list[str]
    at_a_time: int
