"""Write docs/api.md from the docstrings: `python docs/make_api.py`. A test checks that the page is current."""

import inspect
import re
from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from functools import cached_property
from pathlib import Path
from pkgutil import resolve_name

PAGE = Path(__file__).with_name("api.md")
SECTIONS = {
    "Training and tagging": ["train", "distill", "load", "Tagger", "Document", "Span"],
    "Whole files": [
        "tag_files",
        "extract_files",
        "evaluate_predictions",
        "convert",
        "export",
        "compare",
        "compile_kernels",
    ],
    "Annotating": [
        "check",
        "annotation.result.CheckResult",
        "annotation.suspects.Suspect",
        "annotation.suspects.Reading",
        "pick",
    ],
    "Results": [
        "metrics.Evaluation",
        "metrics.SpanScore",
        "scans.results.Extraction",
        "pages.Finding",
        "pages.FieldSpec",
    ],
    "Scores of lists of tags": [
        "metrics.precision_recall_fscore_support",
        "metrics.f1_score",
        "metrics.classification_report",
    ],
    "Estimators": ["CRF", "MEMM", "HMM", "crfsuite.Trainer", "crfsuite.Tagger", "crfsuite.ItemSequence"],
    "Inference": ["Chain", "ChainBatch", "torch.CRF"],
    "Pages": ["report.explain_html", "report.document_html", "report.lattice_svg"],
    "Errors": ["ChainfieldError", "errors.DataWarning"],
}
# A subclass that adds no method would only repeat those of its base.
WITHOUT_METHODS = {"MEMM"}


def call(name: str, function: object) -> str:
    """The name with its parameters and their defaults. The docstrings say what each holds."""
    signature = inspect.signature(function)
    parameters = [one.replace(annotation=one.empty) for one in signature.parameters.values() if one.name != "self"]
    return name + str(signature.replace(parameters=parameters, return_annotation=signature.empty))


def prose(docstring: str) -> str:
    """A docstring as Markdown, with its list of arguments as bullets."""
    text, _, arguments = docstring.partition("\n\nArgs:\n")
    paragraphs = [f"```text\n{one}\n```" if re.match(r"\w+: {2}", one) else one for one in text.split("\n\n")]
    if arguments:
        paragraphs.append(re.sub(r"^ {4}(\w+):", r"- `\1`:", arguments, flags=re.MULTILINE))
    return "\n\n".join(paragraphs)


def members(owner: type) -> Iterator[str]:
    for name in dir(owner):
        home = next((base for base in owner.__mro__ if name in vars(base)), object)
        member = vars(home).get(name)
        if name.startswith("_") or not home.__module__.startswith("chainfield"):
            continue
        if isinstance(member, property | cached_property):
            yield f"#### `{name}`\n\n{prose(inspect.getdoc(member))}"
        elif inspect.isroutine(member) and getattr(member, "__name__", None) == name:
            yield f"#### `{call(name, getattr(owner, name))}`\n\n{prose(inspect.getdoc(member))}"


def entry(name: str) -> Iterator[str]:
    item = resolve_name(f"chainfield.{name}")
    yield f"### `chainfield.{name}`"
    if is_dataclass(item):
        yield "Attributes: " + ", ".join(f"`{field.name}`" for field in fields(item)) + "."
    elif not (inspect.isclass(item) and issubclass(item, Exception)):
        yield f"`{call(name.rpartition('.')[2], item)}`"
    yield prose(inspect.getdoc(item))
    if inspect.isclass(item) and name not in WITHOUT_METHODS:
        yield from members(item)


def page() -> str:
    parts = ["# Python reference", "`python docs/make_api.py` writes this page from the docstrings."]
    for title, names in SECTIONS.items():
        parts += [f"## {title}", *(part for name in names for part in entry(name))]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
