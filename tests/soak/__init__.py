"""Two replicas, random changes and random faults, judged from the API server's side."""

import random
import time
from collections import Counter
from contextlib import ExitStack, closing

from tests.sandbox.control_plane import ControlPlane
from tests.sandbox.space import Space
from tests.soak.changes import Changes
from tests.soak.faults import Faults, Replica
from tests.soak.referee import Referee

ROUND_SECONDS = 10


def soak(seed, seconds):
    """The seed fixes the choices. How they interleave with the controllers is up to the machine."""
    dice, counts = random.Random(seed), Counter()
    with ControlPlane() as plane, ExitStack() as stack:
        spaces = [Space(plane.api, f"soak-{number}") for number in range(2)]
        replicas = [stack.enter_context(closing(Replica(plane))) for _ in range(2)]
        referee = stack.enter_context(closing(Referee(plane, spaces, replicas, counts)))
        changes, faults = (
            Changes(dice, spaces, counts),
            Faults(dice, plane, replicas, spaces, counts),
        )
        for _ in range(max(seconds // ROUND_SECONDS, 1)):
            faults.begin()
            for _ in range(ROUND_SECONDS * 3):
                changes.make_one()
                if dice.random() < 0.15:
                    faults.strike()
                time.sleep(dice.random() / 2)  # the pace of the changes, not a wait for anything
            faults.end()
            referee.judge_at_rest()
            counts["rounds"] += 1
        referee.judge_the_record()
    return counts
