import pytest

from chainfield import ChainfieldError
from chainfield.data import formats
from chainfield.data.corpus import Origin
from chainfield.document import Column
from chainfield.runtime import files

CLEAN = "# B-X\nЁж I-X\n\n\u3000 O\n"
SENTENCES = [[("#", "B-X"), ("Ёж", "I-X")], [("\u3000", "O")]]


def sentences(path, **request):
    documents = formats.read(path, None, formats.ReadRequest(**request))
    return [list(zip(d.tokens[rows], d.tags[rows], strict=True)) for d in documents for rows in d.sentences]


@pytest.mark.parametrize("piece_bytes", [1, 7, 1000])
@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.rstrip("\n"),
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(" ", "\t"),
        CLEAN.replace(" ", " \t  "),
        CLEAN.replace(" ", "\t", 1),
        CLEAN.replace("\n", " \t\n"),
        "\n\n" + CLEAN.replace("\n\n", "\n\t\n\n") + "\n\n",
        "-DOCSTART- -X- O\n\n" + CLEAN.replace("\n\n", "\n-DOCSTART-\n"),
        "# sent_id = 1\n# text = a b\n" + CLEAN,
        "Word Tag\n" + CLEAN,
        "My corpus\nTOKEN\tLABEL\n" + CLEAN,
    ],
)
def test_files_as_people_save_them(write, monkeypatch, text, piece_bytes):
    monkeypatch.setattr(files, "PIECE_BYTES", piece_bytes)
    assert sentences(write("a.CONLL", text)) == SENTENCES


def test_a_model_with_more_tags_gets_the_same_sentences_in_smaller_blocks(write):
    path, sizes = write("a.conll", "a\nfew\nwords\n\n" * 30_000), []
    for tag_count in (10, 300):
        request = Origin(tags=tuple(map(str, range(tag_count)))).request("columns", None, labelled=False)
        blocks = list(formats.read(path, None, request))
        assert [rows.stop - rows.start for block in blocks for rows in block.sentences] == [3] * 30_000
        sizes.append(max(map(len, blocks)))
    assert sizes[0] > 4 * sizes[1]


def test_between_tabs_a_token_may_hold_or_be_a_space(write):
    assert sentences(write("a.conll", "New York\tX\n \tY\nto \t Z\n")) == [[("New York", "X"), (" ", "Y"), ("to", "Z")]]


def test_a_token_that_looks_like_a_header_is_kept(write):
    assert sentences(write("a.conll", "a DT\nword POS\n's POS\n")) == [[("a", "DT"), ("word", "POS"), ("'s", "POS")]]


def test_a_chosen_label_hides_the_columns_after_it(write):
    [document] = formats.read(write("a.conll", "a DT B-NP\n"), None, formats.ReadRequest(label="1"))
    assert (list(document.columns), document.tags) == (["word"], ["DT"])


@pytest.mark.parametrize("encoding", ["utf-16", "euc-jp"])
def test_another_encoding_must_be_named(write, encoding):
    path = write("a.conll", CLEAN.encode(encoding))
    assert sentences(path, encoding=encoding) == SENTENCES
    with pytest.raises(ChainfieldError, match=r"a.conll, line [12]: .*--encoding"):
        sentences(path)


@pytest.mark.parametrize("piece_bytes", [5, 1000])
@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a X\r\nb Y\r\n\r\nc\r\nd Z\r\n", "line 4: 'c' has 1 column where most lines have 2"),
        ("a\tP\tX\nb c\tP\tY\n\nd\tZ\n", "line 4: 'd Z' has 2 columns"),
        ("Some prose.\nIt is not in columns at all.\n", "line 1: .*--format"),
        ("a,X\nb,Y\n", "line 1: there is one column.*--format"),
        ("1\ta" + "\t_" * 8 + "\n2\tb" + "\t_" * 8 + "\n", "line 1: .*--format conllu"),
        ("a X\n".encode("utf-16-le"), "line 1: .*--encoding"),
    ],
)
def test_a_bad_file_names_its_line(write, monkeypatch, text, message, piece_bytes):
    monkeypatch.setattr(files, "PIECE_BYTES", piece_bytes)
    with pytest.raises(ChainfieldError, match=f"a.txt, {message}"):
        sentences(write("a.txt", text))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a X\r\n\r\nb Y", "a X T\r\n\r\nb Y T\n"),
        ("-DOCSTART-\tO\n\na\tX \n\t\nb\tY\n", "-DOCSTART-\tO\tO\n\na\tX\tT \n\t\nb\tY\tT\n"),
        ("a\nb\n\n", "a\tT\nb\tT\n\n"),
    ],
)
def test_writing_adds_a_column_and_changes_nothing_else(write, text, expected):
    request = formats.ReadRequest(labelled=False)
    documents = formats.read(write("a.conll", text), None, request)
    written = formats.write(
        (d.with_labels(Column.of("T" * len(d))) for d in documents), "columns", formats.WriteRequest(labelled=False)
    )
    assert b"".join(written).decode() == expected


@pytest.mark.parametrize(
    ("name", "tokens", "count"), [("chunk-en/train.txt", 211_727, 8936), ("ner-en/train.conll", 62_730, 3394)]
)
def test_real_corpora_have_their_published_sizes(corpora, name, tokens, count):
    read = sentences(corpora / name)
    assert (sum(map(len, read)), len(read)) == (tokens, count)
