"""The table of codes: every kind of finding, with its severity and its meaning."""

from enum import StrEnum
from typing import Self


class Severity(StrEnum):
    PERMANENT = "permanent"  # pods are blocked, and no amount of waiting would free them
    TEMPORARY = "temporary"  # pods are blocked, and waiting may help
    WARNING = "warning"  # nothing is blocked, but something is likely a mistake
    NOTICE = "notice"  # worth knowing before a drain

    @property
    def rank(self) -> int:
        """The worst is 0."""
        return (PERMANENT, TEMPORARY, WARNING, NOTICE).index(self)

    @property
    def is_a_block(self) -> bool:
        return self in (PERMANENT, TEMPORARY)


PERMANENT, TEMPORARY = Severity.PERMANENT, Severity.TEMPORARY
WARNING, NOTICE = Severity.WARNING, Severity.NOTICE


class Code(StrEnum):
    """A report lists findings of one severity in the order of these rows."""

    severity: Severity  # the worst that a finding with this code can be
    help: str

    def __new__(cls, name: str, severity: Severity, help: str) -> Self:
        code = str.__new__(cls, name)
        code._value_, code.severity, code.help = name, severity, help
        return code

    MULTIPLE_BUDGETS = "MultipleBudgets", PERMANENT, "The pod is under two PDBs"
    SYNC_FAILED = "SyncFailed", PERMANENT, "Kubernetes cannot work out the budget"
    NEVER_ALLOWS_EVICTION = "NeverAllowsEviction", PERMANENT, "The PDB allows no eviction"
    STALE_STATUS = "StaleStatus", TEMPORARY, "The PDB's status is behind"
    NO_HEADROOM = "NoHeadroom", TEMPORARY, "Too few pods are healthy at the moment"
    NOWHERE_TO_GO = "NowhereToGo", WARNING, "A pod under a PDB fits no other node"
    BLOCKS_AT_MINIMUM = "BlocksAtMinimum", WARNING, "The PDB allows no eviction at an HPA's minimum"
    STILL_DETACHED = "StillDetached", WARNING, "A detached pod has outlived its surge's deadline"
    INVALID_ANNOTATION = "InvalidAnnotation", WARNING, "An invalid or unknown `pdbctl/` annotation"
    UNPROTECTED = "Unprotected", WARNING, "Two or more replicas, and some or all pods under no PDB"
    SELECTS_NOTHING = "SelectsNothing", WARNING, "The PDB has no pods"
    GOES_DARK = "GoesDark", NOTICE, "A drain would take a workload's last ready pod"
    PROTECTS_NOTHING = "ProtectsNothing", NOTICE, "The PDB lets all of two or more replicas go"
    BARE_POD = "BarePod", NOTICE, "The pod has no controller"
    LOCAL_STORAGE = "LocalStorage", NOTICE, "The pod has an emptyDir volume"
    DO_NOT_DISRUPT = "DoNotDisrupt", NOTICE, "The pod asks autoscalers to leave its node alone"

    @property
    def rank(self) -> int:
        return list(Code).index(self)
