"""Wording that the commands share. A fix is one recommendation, then at most one alternative."""

from collections.abc import Iterable, Sequence

_ALTERNATIVELY = " Alternatively, "


def either(recommendation: str, alternative: str | None) -> str:
    """Joins a recommendation and its alternative, each of whole sentences, into one fix."""
    if not alternative:
        return recommendation
    return f"{recommendation}{_ALTERNATIVELY}{as_a_clause(alternative)}"


def parts_of(fix: str) -> tuple[str, str]:
    """Splits a fix into its recommendation and its alternative, which may be empty."""
    recommendation, _, alternative = fix.partition(_ALTERNATIVELY)
    return recommendation, alternative[:1].upper() + alternative[1:]


def as_a_clause(sentence: str) -> str:
    return sentence[:1].lower() + sentence[1:]


def named(kind: str, names: Iterable[str]) -> str:
    """Lists the names as kind/name, since a PDB often has the same name as its workload."""
    return ", ".join(f"{kind}/{name}" for name in names)


def first_few(names: Sequence[str], most: int) -> str:
    """Lists up to `most` names and counts the rest, as in "a, b and 7 more"."""
    shown = ", ".join(names[:most])
    if len(names) <= most:
        return shown
    return f"{shown} and {len(names) - most:,} more"
