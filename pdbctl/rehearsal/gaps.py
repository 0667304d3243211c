"""What a rehearsal could not know or read, so that the report does not pass it as clean."""

import math
from collections import defaultdict

from pdbctl.model.objects import Kind
from pdbctl.model.phrases import first_few
from pdbctl.rehearsal.templates import Templates
from pdbctl.rehearsal.upgrade import Upgrade


def notes(templates: Templates, upgrades: list[Upgrade]) -> list[str]:
    """A sentence for each kind of assumption that the trials had to make."""
    limits = {name: upgrade.limit_on(name) for upgrade in upgrades for name in upgrade.nodes}
    read_nodes = {node.name for node in templates.layout.nodes}
    untimed: set[str] = set()
    ownerless: set[str] = set()
    unread_nodes: set[str] = set()
    for template in templates.all:
        pod = template.pod
        if not pod.is_active:
            continue
        if pod.node and pod.node not in read_nodes:
            unread_nodes.add(pod.node)
        if pod.node not in limits:
            continue
        name = "/".join(template.controller or pod.key)
        if template.group.kind in tuple(Kind) and template.group.workload is None:
            ownerless.add(name)
        paces_the_drain = bool(template.budgets) and limits[pod.node] < math.inf
        start_up_matters = template.surge is not None or paces_the_drain
        if template.start_up is None and start_up_matters:
            untimed.add(name)
    texts = {
        "the start-up time of {} does not show, so it counts as 0 s": untimed,
        "the workload {} was not read, so its pods count as an operator's": ownerless,
        "a node that pods name is gone or was not read, so it offers no room: {}": unread_nodes,
        "two API groups have a {}, so their pods count as one workload's": _namesakes(templates),
    }
    return [text.format(first_few(sorted(names), 1)) for text, names in texts.items() if names]


def _namesakes(templates: Templates) -> set[str]:
    """The operators' resources that share a kind and a name across API groups."""
    api_groups = defaultdict[str, set[str]](set)
    for template in templates.all:
        owner = template.pod.controller
        if template.group.workload:
            continue
        if owner and template.controller:
            api_group, _, _ = owner.api_version.rpartition("/")
            api_groups["/".join(template.controller)].add(api_group)
    return {name for name, groups in api_groups.items() if len(groups) > 1}


def not_checked(templates: Templates) -> list[str]:
    """A line for each object that could not be read."""
    layout = templates.layout
    nodes = (node.name for node in layout.nodes if not node.allocatable)
    volumes = sorted(layout.volumes.items())
    claims = ("/".join(claim) for claim, volume in volumes if volume.is_unreadable)
    return [
        *templates.not_checked,
        *(f"node {name}: it shows no allocatable resources" for name in nodes),
        *(f"the volume of the claim {name}: it could not be decoded" for name in claims),
    ]
