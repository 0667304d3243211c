"""What surge reads of a Deployment, and the record that it keeps on one."""

from msgspec import Struct

RESTARTED_AT = "pdbctl/restarted-at"  # on the pod template
STATE = "pdbctl/surge-state"  # on the Deployment; a `Record` as JSON


class Record(Struct, frozen=True, gc=False, rename="camel", omit_defaults=True):
    """This is stored, so every later release must read it: fields may only be added."""

    pod_uid: str
    pod: str
    deadline: str  # RFC 3339; once it has failed, the end of the hour in which the pod may go
    revision: int  # the Deployment's, before the restart
    restarted_at: str | None = None  # None if it waits for a rollout that was already under way
    former: str | None = None  # what the restart overwrote
    failed: bool = False


class Rolling(Struct, frozen=True, gc=False):
    """How a Deployment replaces its pods, and how far it has got."""

    starts_before_stopping: bool = True
    paused: bool = False
    has_controller: bool = False
    stays_on_node: bool = False
    claims: tuple[str, ...] = ()
    revision: int = 0
    restarted_at: str | None = None
    record: Record | None = None
    old_pods: int = 0  # of earlier templates, and not yet terminating
    available: int = 0
    is_stuck: bool = False  # past its progress deadline
    cannot_create: str = ""  # why its ReplicaSet can't make a pod, such as a quota
