"""One publisher, any number of subscribers."""

from collections.abc import Callable
from typing import Generic, ParamSpec

P = ParamSpec("P")


class Feed(Generic[P]):
    def __init__(self) -> None:
        self._subscribers: list[Callable[P, object]] = []

    def subscribe(self, subscriber: Callable[P, object]) -> None:
        self._subscribers.append(subscriber)

    def publish(self, *args: P.args, **kwargs: P.kwargs) -> None:
        for subscriber in self._subscribers:
            subscriber(*args, **kwargs)
