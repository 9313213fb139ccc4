"""The `chainfield` command. Each subcommand imports what it needs when it runs, so that --help is quick."""

import gc
import os
import sys
import warnings
from typing import Annotated

import typer

from chainfield import __version__
from chainfield.cli import evaluate, tag, train
from chainfield.errors import ChainfieldError

app = typer.Typer(
    add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None
)
app.command("train")(train.command)
app.command("tag")(tag.command)
app.command("eval")(evaluate.command)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"chainfield {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Train a sequence tagger, tag text with it, and score it."""


def main() -> None:
    # Imports make many objects that live to the end; looking through them again and again is wasted time.
    gc.set_threshold(100_000)
    warnings.formatwarning = lambda message, *_, **__: f"chainfield: warning: {message}\n"
    try:
        app(prog_name="chainfield")
    except ChainfieldError as error:
        sys.exit(f"chainfield: error: {error}")
    except MemoryError:
        sys.exit(
            "chainfield: error: out of memory. Use less data or fewer features, or split long sentences."
        )
    except OSError as error:
        # What is still buffered would fail again, with a traceback, when Python exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(f"chainfield: error: {error.strerror or error}.")
    finally:
        gc.freeze()
