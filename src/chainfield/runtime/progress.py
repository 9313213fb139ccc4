"""Training progress on standard error: a live line in a terminal, a line now and then in a log."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

_STEPS_BETWEEN_REPORTS = 10
_SECONDS_BETWEEN_REPORTS = 10

# Scores a model on the dev data: (the measure's name, its value from 0 to 1).
DevScore = Callable[[Any], tuple[str, float]]


class Progress:
    """Reports on training if `verbose`, with scores on dev data if there is a `dev_score`."""

    def __init__(self, verbose: bool, dev_score: DevScore | None = None) -> None:
        self.verbose, self.dev_score = verbose, dev_score
        self._started, self._dev_text = time.perf_counter(), ""
        self._bar: Any = None

    def say(self, message: str) -> None:
        """Show a line that stays."""
        self.close()
        if self.verbose:
            print(message, file=sys.stderr)

    def step(self, number: int, objective: float, model: Callable[[], Any] | None) -> None:
        """Show an iteration. `model` builds the present model, to score it on dev data; None if that is too slow."""
        if not self.verbose:
            return
        due = number % _STEPS_BETWEEN_REPORTS == 0
        if due and model is not None:
            self._score(model)
        if not sys.stderr.isatty():
            if due:
                self.say(self._describe(number, objective))
            return
        if self._bar is None:
            from tqdm import tqdm

            self._bar = tqdm(bar_format="{desc}", leave=False)
        self._bar.set_description_str(self._describe(number, objective), refresh=False)
        self._bar.update()

    @contextmanager
    def counting(self, task: str, total: int) -> Iterator[Callable[[int], object]]:
        """Show how far a long task on so many tokens has come, and the time left. Call the result with each step's."""
        if not self.verbose:
            yield lambda _: None
            return
        from tqdm import tqdm

        self.close()
        layout = "{desc}: {n:,} of {total:,} tokens, {remaining} left"
        with tqdm(desc=task, total=total, bar_format=layout, leave=False, disable=None, delay=1) as bar:
            started = reported = time.monotonic()
            done = 0

            def advance(count: int) -> None:
                nonlocal done, reported
                done += count
                bar.update(count)
                if bar.disable and (now := time.monotonic()) - reported >= _SECONDS_BETWEEN_REPORTS:
                    self.say(tqdm.format_meter(done, total, now - started, prefix=task, bar_format=layout))
                    reported = now

            yield advance

    def finish(self, number: int, objective: float, model: Any, reason: str) -> None:
        """Show the last iteration, and why training stopped."""
        if self.verbose:
            self._score(lambda: model)
            self.say(f"{self._describe(number, objective)}  ({reason})")

    def report_dev_score(self, model: Any) -> None:
        """Show the score of a model that was not trained in iterations of the whole."""
        if self.verbose and self.dev_score is not None:
            self.say("dev {} {:.2%}".format(*self.dev_score(model)))

    def close(self) -> None:
        """Clear the live line."""
        if self._bar is not None:
            self._bar.close()
            self._bar = None

    def _score(self, model: Callable[[], Any]) -> None:
        if self.dev_score is not None:
            measure, value = self.dev_score(model())
            self._dev_text = f"  dev {measure} {value:.2%}"

    def _describe(self, number: int, objective: float) -> str:
        seconds = time.perf_counter() - self._started
        return f"iteration {number:>3}  objective {objective:,.2f}{self._dev_text}  {seconds:.1f} s"
