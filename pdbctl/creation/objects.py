"""All that was read, or asked, about the making of new pods."""

from collections.abc import Mapping, Sequence

from msgspec import Struct

from pdbctl.creation.quotas import Quota
from pdbctl.creation.webhooks import PodWebhook
from pdbctl.model.no_replacement import Refusal
from pdbctl.model.objects import WorkloadKey


class Admission(Struct, frozen=True):
    quotas: Mapping[str, Sequence[Quota]] | None = None  # by namespace; None if they were not read
    webhooks: Sequence[PodWebhook] = ()
    # For each workload that the API server gave an answer about: None if its pod was admitted.
    answers: Mapping[WorkloadKey, Refusal | None] = {}

    def quotas_in(self, namespace: str) -> Sequence[Quota]:
        return self.quotas.get(namespace, ()) if self.quotas else ()
