"""Where tagged documents go: a file, standard output, or brat's folder."""

from collections.abc import Iterable
from importlib import import_module

from chainfield import formats
from chainfield.document import Document
from chainfield.files import PathLike, open_output


def write_output(documents: Iterable[Document], format: str, request: formats.Request, output: PathLike | None) -> None:
    if format == "brat" and output not in (None, "-"):
        import_module("chainfield.formats.brat").write_files(documents, output)
        return
    parts = formats.write(documents, format, request)
    with open_output(output) as stream:
        for part in parts:
            stream.write(part)
            stream.flush()
