"""The two reasons why an evicted pod would not be replaced, in words for the user."""

from msgspec import Struct


class NoRoom(Struct, frozen=True, gc=False):
    """Why a pod fits no node."""

    why: str  # a clause
    remedy: str  # a sentence
    fits_a_copy: bool = False  # of some present node, if that were empty


class Refusal(Struct, frozen=True, gc=False):
    """Why a controller could not make a pod's replacement."""

    why: str  # one or more sentences, with the API server's own words where it has any
    remedy: str  # a sentence
    is_certain: bool = True
