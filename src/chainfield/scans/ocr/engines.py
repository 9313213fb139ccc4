"""Which OCR engine reads a user's scans, and in which language. Nothing here needs an engine to be installed."""

from collections.abc import Iterable
from dataclasses import dataclass

import regex

from chainfield.errors import ChainfieldError

RAPIDOCR, TESSERACT = "rapidocr", "tesseract"

# Languages go by Tesseract's names. These are the ones whose letters RapidOCR's bundled model knows.
_RAPIDOCR_READS = regex.compile(
    "afr|aze|bos|cat|ces|chi_sim|chi_tra|cym|dan|deu|eng|est|eus|fin|fra|gle|glg|hrv|hun|ind|isl|ita|jpn|lat|lav|lit|"
    "ltz|mlt|msa|nld|nor|pol|por|ron|slk|slv|spa|sqi|swa|swe|tur"
)
_SHORT_NAMES = {
    "ar": "ara", "cs": "ces", "de": "deu", "el": "ell", "en": "eng", "es": "spa", "fr": "fra", "he": "heb", "hi": "hin",
    "it": "ita", "ja": "jpn", "ko": "kor", "nl": "nld", "pl": "pol", "pt": "por", "ru": "rus", "th": "tha", "tr": "tur",
    "uk": "ukr", "vi": "vie", "zh": "chi_sim",
}  # fmt: skip
_LANGUAGE_NAME = regex.compile(r"(?:script/)?[A-Za-z][A-Za-z0-9_-]{2,40}")

# The usual language of each script, and the letters that give away another.
_LANGUAGES = {
    "Cyrillic": "rus", "Greek": "ell", "Arabic": "ara", "Hebrew": "heb", "Devanagari": "hin", "Bengali": "ben",
    "Gujarati": "guj", "Gurmukhi": "pan", "Tamil": "tam", "Telugu": "tel", "Kannada": "kan", "Malayalam": "mal",
    "Sinhala": "sin", "Thai": "tha", "Lao": "lao", "Khmer": "khm", "Myanmar": "mya", "Georgian": "kat",
    "Armenian": "hye", "Ethiopic": "amh", "Hangul": "kor", "Han": "chi_sim", "Latin": "eng",
}  # fmt: skip
_TELLTALES = {
    "Cyrillic": {"kaz": "әғқңөұүһ", "bel": "ў", "ukr": "іїєґ", "mkd": "ѓќѕ", "srp": "ђћџљњј"},
    "Arabic": {"urd": "ٹڈڑںے", "fas": "پچژگ"},
    "Han": {"jpn": r"\p{Hiragana}\p{Katakana}"},
    "Latin": {"vie": "ơưẠ-ỹ"},
}
# Codes such as INV-2041 and USD are written in Latin letters on pages of every script, so they show nothing.
_CODE = regex.compile(r"(?<![!-~])(?:(?=[!-~]*[\d@])[!-~]+|[^\w\s]*[A-Z]{1,3}[^\w\s]*(?!\S))")
_LEAST_SHARE = 0.02
_LEAST_TELLTALE_SHARE = 0.003


@dataclass(frozen=True)
class OcrChoice:
    """An engine, and what to run it with."""

    engine: str
    language: str  # Tesseract's names, joined by +
    threads: int | None = None  # by default, one a core


def choose_ocr(texts: Iterable[str], engine: str | None = None, language: str | None = None) -> OcrChoice:
    """The engine and language for scans in the script of `texts`, unless they are named."""
    engine = engine and engine.lower()
    if engine not in (None, RAPIDOCR, TESSERACT):
        raise ChainfieldError(f"the OCR engine {engine!r:.40} is not known. Give --ocr rapidocr or --ocr tesseract.")
    languages = _languages_in(" ".join(texts)) if language is None else _named(language)
    if not languages and engine == RAPIDOCR:
        languages = ["eng"]  # it has one model for all that it reads
    if not languages:
        raise ChainfieldError(
            "there are no words that show which script the scans are in, and OCR must know it. "
            "Name their language with --lang, such as eng, rus or rus+eng."
        )
    beyond = [name for name in languages if not _RAPIDOCR_READS.fullmatch(name)]
    if beyond and engine == RAPIDOCR:
        raise ChainfieldError(
            f"RapidOCR cannot read {beyond[0]}, and would give nonsense. "
            "Use --ocr tesseract; or if the scans are in another language, name it with --lang."
        )
    return OcrChoice(engine or (TESSERACT if beyond else RAPIDOCR), "+".join(languages))


def _named(language: str) -> list[str]:
    names = [name.strip() for name in regex.split("[+,]", language)]
    names = [_SHORT_NAMES.get(name.lower(), name.lower() if len(name) == 3 else name) for name in names]
    if not all(map(_LANGUAGE_NAME.fullmatch, names)):
        raise ChainfieldError(
            f"the language {language!r:.40} is not known. Give --lang one of Tesseract's names, such as eng or rus+eng."
        )
    return list(dict.fromkeys(names))


def _languages_in(text: str) -> list[str]:
    """A language for each script that has a fair share of the words' letters, the commonest first."""
    words = " ".join(regex.findall(r"[\p{L}\p{M}]{2,}", _CODE.sub(" ", text)))
    total = _count(r"\p{L}", words)
    shares = {script: _count(_letters_of(script), words) / max(total, 1) for script in _LANGUAGES}
    if total and sum(shares.values()) < 0.8:
        return []
    languages = []
    for script in sorted((s for s in shares if shares[s] >= _LEAST_SHARE), key=lambda s: -shares[s]):
        least = _LEAST_TELLTALE_SHARE * shares[script] * total
        others = (name for name, signs in _TELLTALES.get(script, {}).items() if _count(signs, words.lower()) > least)
        languages.append(next(others, _LANGUAGES[script]))
    return languages


def _letters_of(script: str) -> str:
    return r"\p{Han}\p{Hiragana}\p{Katakana}" if script == "Han" else rf"\p{{{script}}}"


def _count(letters: str, text: str) -> int:
    return sum(map(len, regex.findall(f"[{letters}]+", text)))
