from typing import Annotated

from typer import Argument, Option

from chainfield.cli.shared import Encoding, Format, ModelPath, Threads, open_output, refuse_overwriting
from chainfield.files import STANDARD_INPUT


def command(
    model: ModelPath,
    files: Annotated[
        list[str] | None, Argument(metavar="[FILE...]", help="By default, standard input.")
    ] = None,
    output: Annotated[
        str | None, Option("--output", "-o", metavar="OUT", help="By default, standard output.")
    ] = None,
    format: Format = None,
    to: Annotated[
        str | None, Option(metavar="F", help="The output's format. By default, the input's.")
    ] = None,
    threads: Threads = None,
    encoding: Encoding = None,
) -> None:
    """Tag raw text, or a file of tokens."""
    refuse_overwriting(output, [model, *(files or [])])
    from chainfield.tagger import load
    from chainfield.tagging import tag_files

    tagger = load(model)
    with open_output(output) as stream:
        for part in tag_files(tagger, files or [STANDARD_INPUT], format, to, encoding, threads):
            stream.write(part)
            stream.flush()
