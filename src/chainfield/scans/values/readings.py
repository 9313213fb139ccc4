"""The ways to read one spelling, and choosing among them by what other spellings showed."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal

Value = date | Decimal
# A convention is taken as the right one if each of its rivals was ruled out so many times as often.
_CLEAR_MAJORITY = 9


@dataclass(frozen=True)
class Readings:
    """What a spelling means under each convention, such as "dmy/" for day first with slashes."""

    values: dict[str, Value] = field(default_factory=dict)  # none if it is no date or number
    ruled_out: tuple[str, ...] = ()  # conventions that cannot have written it: "mdy/" for 25/03/2024
    usual: Value | None = None  # what it means if nothing says otherwise; None where that would be a guess

    @classmethod
    def certain(cls, value: Value, ruled_out: tuple[str, ...] = ()) -> "Readings":
        """Of a spelling that has one meaning."""
        return cls({"": value}, ruled_out, value)

    def chosen(self, *evidence: Mapping[str, int]) -> Value | None:
        """The value under the first of `evidence` that decides. Each counts how often conventions were ruled out."""
        if len(set(self.values.values())) == 1:
            return next(iter(self.values.values()))
        for counts in map(Counter, evidence):
            for convention, value in self.values.items():
                rivals = (counts[other] for other in self.values if self.values[other] != value)
                if min(rivals) >= max(1, _CLEAR_MAJORITY * counts[convention]):
                    return value
        return self.usual

    def contradicted_by(self, truth: Value) -> list[str]:
        """The conventions that give another value than the true one."""
        return [convention for convention, value in self.values.items() if value != truth]
