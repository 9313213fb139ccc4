"""The `chainfield` command. Each subcommand imports what it needs when it runs, so that --help is quick."""

import gc
import os
import signal
import sys
import warnings

import click

from chainfield.cli import (
    check,
    compare,
    compile,
    convert,
    distill,
    evaluate,
    explain,
    export,
    extract,
    pick,
    tag,
    train,
)
from chainfield.cli.streams import guard_streams
from chainfield.errors import ChainfieldError
from chainfield.runtime.files import discard_drafts
from chainfield.runtime.ledger import keeping_ledger
from chainfield.runtime.version import __version__


@click.group(
    commands=[
        train.command,
        distill.command,
        tag.command,
        evaluate.command,
        check.command,
        pick.command,
        convert.command,
        export.command,
        extract.command,
        explain.command,
        compare.command,
        compile.command,
    ],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__, message="chainfield %(version)s")
@click.pass_context
def app(context: click.Context) -> None:
    """Train a sequence tagger, tag text with it, and score it."""
    context.with_resource(keeping_ledger())


def _stop(number: int, _: object) -> None:
    # An exception would wait for other threads, and would print a traceback from inside the compiler.
    discard_drafts()
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)


def main() -> None:
    """Run the command line, and turn every expected failure into a message and an exit status."""
    # Imports make many objects that live to the end; looking through them again and again is wasted time.
    gc.set_threshold(300_000)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _stop)
    guard_streams()
    warnings.formatwarning = lambda message, *_, **__: f"chainfield: warning: {message}\n"
    try:
        app(prog_name="chainfield")
    except ChainfieldError as error:
        sys.exit(f"chainfield: error: {error}")
    except MemoryError:
        sys.exit("chainfield: error: out of memory. Use less data or fewer features, or split long sentences.")
    except OSError as error:
        # What is still buffered would fail again, with a traceback, when Python exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(f"chainfield: error: {error.strerror or error}.")
    finally:
        # This spares the last collection. Triton would take what it leaves for leaks, and say so.
        if "triton" not in sys.modules:
            gc.freeze()
