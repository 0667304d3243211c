import pytest

from pdbctl.model.values import format_duration, parse_duration


@pytest.mark.parametrize("text", ["0s", "1h30m", "2m0.5s"])
def test_durations_print_as_they_are_read(text):
    assert format_duration(parse_duration(text)) == text


def test_days_and_weeks():
    assert parse_duration("1w2d3h") == (9 * 24 + 3) * 3600
