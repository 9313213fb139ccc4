"""The page of `chainfield check`: scores, the learning curve, and the suspects in their text."""

import math
from dataclasses import dataclass

from chainfield.annotation.result import CheckResult, CurvePoint
from chainfield.annotation.suspects import VERDICTS
from chainfield.report.rendering import render

# Nobody reads further, and `--json` has them all.
MAX_SUSPECTS_SHOWN = 500
_TICK_STEPS = (0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.25)
_MOST_TICKS = 6
_LAST_SHARE_APART = 0.8


@dataclass(frozen=True)
class _Plot:
    """The learning curve, with the amount of data on a log scale. Places count from 0 to 1, from the top left."""

    measured: list[CurvePoint]
    forecast: list[CurvePoint]

    @property
    def ticks(self) -> list[float]:
        """Round scores, from just below the lowest point to just above the highest."""
        scores = [point.score for point in self.measured + self.forecast]
        for step in _TICK_STEPS:
            first, last = math.floor(min(scores) / step), math.ceil(max(scores) / step)
            if last - first < _MOST_TICKS:
                break
        if first == last:
            first, last = (first - 1, last) if first else (0, 1)
        return [number * step for number in range(first, last + 1)]

    def across(self, share: float) -> float:
        least, most = self.measured[0].share, (self.measured + self.forecast)[-1].share
        return math.log(share / least) / math.log(most / least)

    def down(self, score: float) -> float:
        lowest, *_, highest = self.ticks
        return (highest - score) / (highest - lowest)


def check_html(result: CheckResult) -> str:
    """One HTML file that loads nothing."""
    # With many folds, a point for all the data would lie on the last measured one.
    shares = (1.0, 2.0) if result.curve[-1].share <= _LAST_SHARE_APART else (2.0,)
    forecast = [CurvePoint(share, result.forecast(share)) for share in shares if result.gain_if_doubled is not None]
    return render(
        "check.html",
        title=f"Check of {', '.join(result.files[:3])}" + (", …" if len(result.files) > 3 else ""),
        result=result,
        plot=_Plot(result.curve, forecast) if len(result.curve) > 1 else None,
        labels=sorted(result.labels.items(), key=lambda item: -item[1].total.gold),
        suspects=result.suspects[:MAX_SUSPECTS_SHOWN],
        verdicts=VERDICTS,
    )
