"""What a user can choose when training a tagger. None leaves the choice to the model."""

from dataclasses import dataclass

from chainfield.files import PathLike


@dataclass(frozen=True)
class Options:
    model: str = "crf"
    format: str | None = None  # of the files; by default their extension says
    label: str | int | None = None  # the column that holds the tags
    encoding: str | None = None
    template: PathLike | None = None  # a CRF++ template, in place of the default features
    c1: float | None = None
    c2: float | None = None
    max_iterations: int | None = None
    threads: int | None = None
    verbose: bool = False  # show progress on standard error
