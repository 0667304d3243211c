"""The model of placement, with the real scheduler as the judge."""

from tests.sandbox import scenes


def test_the_model_and_the_scheduler_agree_on_300_random_pods(plane, space):
    disagreements, seen = scenes.compare(plane, space, range(10))
    assert disagreements == []
    assert set(scenes.CAUSES) <= set(seen)
    assert min(seen["fits"], seen["does not fit"]) > 90
