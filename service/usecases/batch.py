"""Run independent requests through the same stages together, which keeps each stage's code and weights in cache."""

from collections.abc import Callable, Iterable


class Batch[Item]:
    """An item whose stage raises skips the later stages, and the exception becomes its result."""

    def __init__(self, items: Iterable[Item]) -> None:
        self._pending = dict(enumerate(items))
        self._errors: dict[int, Exception] = {}

    def run_each[Result](self, stage: Callable[[Item], Result]) -> list[Result | Exception]:
        """Call `stage` on each pending item, and return every item's result or exception, in order."""
        results: dict[int, Result] = {}
        for index, item in list(self._pending.items()):
            try:
                results[index] = stage(item)
            except Exception as error:
                self._errors[index] = error
                del self._pending[index]
        outcomes = results | self._errors
        return [outcomes[index] for index in range(len(outcomes))]

    def run_together(self, stage: Callable[[list[Item]], None]) -> None:
        """Call `stage` once on all pending items. If that raises, call it on each alone, so it must be repeatable."""
        if len(self._pending) > 1:
            try:
                return stage(list(self._pending.values()))
            except Exception:
                pass
        self.run_each(lambda item: stage([item]))
        return None
