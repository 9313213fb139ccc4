"""The errors that Chainfield raises on purpose. Each message names the cause and the remedy."""


class ChainfieldError(ValueError):
    """Base of every error caused by input, settings or a model file."""


class RowSource(str):
    """The name of an input that has rows in place of lines. They count from 0, as its users index them."""


class InputError(ChainfieldError):
    """Data that cannot be read or used."""

    @classmethod
    def at(cls, source: str, line: int | None, problem: str) -> "InputError":
        """An error that names the file, and the line if it is known."""
        if isinstance(source, RowSource) and line is not None:
            return cls(f"{source}, row {line} (counted from 0): {problem}")
        return cls(f"{source}: {problem}" if line is None else f"{source}, line {line}: {problem}")


class EmptyInputError(InputError):
    """A file with nothing in it to learn from or to score."""


class InfeasibleError(ChainfieldError):
    """Every path through a chain is forbidden."""


class LimitError(ChainfieldError):
    """The job is past a stated limit, or needs more memory than there is."""


class MissingExtraError(ChainfieldError, ImportError):
    """An optional dependency is not installed."""


class ModelFileError(ChainfieldError):
    """A model file that is damaged, foreign or newer than this release."""


class OutputError(ChainfieldError):
    """A file that cannot be written."""


class DataWarning(UserWarning):
    """Part of the data was changed or left out, by a documented rule."""


def counted(count: int, noun: str) -> str:
    """For a message: "1 column", or "1,200 columns"."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def first_few(items: list[str], most: int) -> str:
    """For a message: the items with commas between them, and an ellipsis for all past the first `most`."""
    return ", ".join(items if len(items) <= most else [*items[:most], "…"])
