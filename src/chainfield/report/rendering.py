"""The Jinja environment of every page and picture. What is put into a template stays text."""

import re
import unicodedata
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from chainfield.errors import counted

# XML forbids most of these, UTF-8 cannot spell a surrogate, and the rest would be invisible.
_STAND_INS = {
    **{code: 0x2400 + code for code in range(0x20) if chr(code) not in "\t\n\r"},
    **dict.fromkeys([*range(0x80, 0xA0), *range(0xD800, 0xE000), 0xFFFE, 0xFFFF], 0xFFFD),
    0x7F: 0x2421,
}
_BLANKS = str.maketrans({" ": "␣", "\u00a0": "␣", "\u3000": "␣", "\t": "⇥", "\n": "↵", "\r": "↵"})
_MORPHOLOGY = re.compile(r"[^=|]+=[^=|]+(?:\|[^=|]+=[^=|]+)+")


def brief(label: str) -> str:
    """Case=Nom|Number=Sing as Nom Sing. Cut off at a fixed width, such labels would all look alike."""
    return " ".join(part.partition("=")[2] for part in label.split("|")) if _MORPHOLOGY.fullmatch(label) else label


def visible(token: str) -> str:
    """A token that is only white space, as signs that can be seen."""
    return token.translate(_BLANKS) if token.isspace() else token


def is_right_to_left(text: str) -> bool:
    """Whether most of the letters are of a script such as Arabic or Hebrew."""
    classes = list(map(unicodedata.bidirectional, text))
    return classes.count("R") + classes.count("AL") > classes.count("L")


def percent(probability: float) -> str:
    """Rounded, but never up to certainty or down to impossibility."""
    if 1e-12 < probability < 0.005:
        return "<1%"
    return ">99%" if 0.995 <= probability < 1 - 1e-12 else f"{probability:.0%}"


def signed(score: float, digits: int = 2) -> str:
    """A score with its sign; a plain 0 if it rounds to nothing."""
    rounded = round(score, digits)
    return f"{rounded:+.{digits}f}".replace("-", "−") if rounded else "0"


def _printable(value: Any) -> Any:
    return value.translate(_STAND_INS) if isinstance(value, str) and not isinstance(value, Markup) else value


environment = Environment(
    loader=PackageLoader("chainfield.report"),
    autoescape=True,
    finalize=_printable,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
environment.filters.update(brief=brief, counted=counted, percent=percent, signed=signed, visible=visible)


def render(template: str, **values: Any) -> str:
    """Fill in a file of `templates/`."""
    return environment.get_template(template).render(values)
