"""What a cluster's users get up to."""

import contextlib

from tests.sandbox import objects
from tests.sandbox.api import PDB, ApiError

WEB = {"app": "web"}
# Name: kind, selector. They overlap in each way that pdbctl tells apart.
CAST = {
    "web": ("Deployment", WEB),
    "twin": ("Deployment", WEB),
    "canary": ("Deployment", WEB | {"track": "canary"}),
    "db": ("StatefulSet", WEB),
    "api": ("Deployment", {"app": "api"}),
    "solo": ("Deployment", {"app": "solo"}),
}
USERS_SELECTORS = [
    objects.selector({"app": "api"}),
    objects.selector({"track": "canary"}),
    {},
    None,
]


class Changes:
    def __init__(self, dice, spaces, counts):
        self._dice, self._spaces, self._counts = dice, spaces, counts
        for space in spaces:
            # It never changes, so its PDB must outlive every fault.
            space.create(objects.deployment("steady"))
            for name in CAST:
                self.create(space, name, 2)

    def make_one(self):
        moves = [
            self.create,
            self.create,
            self.create,
            self.scale,
            self.scale,
            self.remove,
            self.roll,
            self.opt,
            self.users_pdb,
            self.meddle,
        ]
        dice = self._dice
        move, space, name, number = (
            dice.choice(moves),
            dice.choice(self._spaces),
            dice.choice(list(CAST)),
            dice.randrange(4),
        )
        with contextlib.suppress(ApiError):  # it is already there, or not there
            move(space, name, number)
            self._counts[f"change: {move.__name__}"] += 1

    def create(self, space, name, replicas):
        kind, match = CAST[name]
        space.create(objects.workload(kind, name, replicas, match))

    def scale(self, space, name, replicas):
        space.scale(name, replicas, CAST[name][0])

    def remove(self, space, name, _):
        space.delete(CAST[name][0], name)

    def roll(self, space, name, _):
        space.retemplate(name)

    def opt(self, space, name, number):
        space.annotate(CAST[name][0], name, {"pdbctl/enabled": "false" if number == 0 else None})

    def users_pdb(self, space, _, number):
        if space.get(PDB, "users"):
            space.delete(PDB, "users")
        elif USERS_SELECTORS[number] != {} or space is not self._spaces[0]:
            space.create(objects.pdb("users", USERS_SELECTORS[number]))

    def meddle(self, space, name, number):
        if number:
            space.patch(PDB, f"{name}-pdb-controller", {"spec": {"maxUnavailable": 0}})
        else:
            space.delete(PDB, f"{name}-pdb-controller")
