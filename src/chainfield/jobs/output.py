"""Where tagged documents go: a file, standard output, or brat's folder."""

from collections.abc import Iterable

from chainfield.data import formats
from chainfield.data.formats.rows import sentence_gap
from chainfield.document import Document
from chainfield.errors import OutputError
from chainfield.runtime.distributed import ALONE, Ranks
from chainfield.runtime.files import PathLike, open_output


def write_output(
    documents: Iterable[Document],
    format: str,
    request: formats.WriteRequest,
    output: PathLike | None,
    ranks: Ranks = ALONE,
) -> None:
    """Of several ranks, each brings its own documents and the leader writes them all."""
    if ranks.size > 1 and format in ("csv", "tsv", "labelstudio", "brat"):
        raise OutputError(f"several processes cannot write one {format} output. Pass --to jsonl or --to columns.")
    if format == "brat" and output not in (None, "-"):
        formats.module_of(format).write_files(documents, output)
        return
    parts = formats.write(documents, format, request)
    parts = ranks.in_order(parts, sentence_gap) if format in ("columns", "conllu") else ranks.in_order(parts)
    with open_output(output if ranks.leads else None) as stream:
        for part in parts:
            stream.write(part)
            stream.flush()
