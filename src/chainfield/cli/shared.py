"""Arguments that several commands take."""

from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from chainfield.tagger import Tagger

format_option = click.option("--format", metavar="F", help="The input's format. By default its extension says.")
label_option = click.option(
    "--label",
    metavar="COLUMN",
    help="upos, xpos, feats or NE in CoNLL-U; a heading in CSV; a field in JSON; else a number from 0. "
    "Or several, as in upos,feats.",
)
text_option = click.option(
    "--text", metavar="COLUMN", help="The column of a table, or the field of a record, that holds whole texts."
)
tag_names_option = click.option(
    "--tag-names", metavar="NAMES", help="For tags stored as numbers, their names from 0: O,B-PER,I-PER, or a file."
)
unit_option = click.option(
    "--unit", type=click.Choice(["word", "char"]), help="How to cut raw text. By default the data says."
)
encoding_option = click.option("--encoding", metavar="E", help="The input's encoding, if it is not UTF-8.")
span_confidence_option = click.option(
    "--min-confidence",
    type=click.FloatRange(0, 1),
    metavar="P",
    help="Give every span that is at least this likely. A low P finds more, and a high one errs less.",
)
threads_option = click.option("--threads", type=int, metavar="N", help="How many threads. By default, one a core.")
ocr_option = click.option("--ocr", metavar="ENGINE", help="rapidocr or tesseract. By default the script decides.")
lang_option = click.option("--lang", metavar="LANGUAGE", help="The scans' language for OCR, such as eng or rus+eng.")
fields_option = click.option("--fields", metavar="TABLE", help="A workbook or CSV file of the scans' values.")
reading_order_option = click.option(
    "--reading-order", is_flag=True, help="Order a scan record's tokens by their boxes, as OCR results are."
)


def load_tagger(model: str, reading_order: bool, encoding: str | None = None) -> "Tagger":
    """Open a model file, with `--reading-order` applied. A Wapiti model may need the input's encoding."""
    from chainfield.tagger import load

    tagger = load(model, encoding=encoding)
    return tagger.with_reading_order() if reading_order else tagger
