"""Mutate small valid files, and feed them to the parsers that we wrote.

`python tests/fuzzing.py ROUNDS [SEED]` runs under a cap on memory and time. It prints each input that gives neither a
result nor our own error, and fails if there is one.
"""

import copy
import faulthandler
import io
import json
import random
import resource
import sys
import tempfile
import traceback
import warnings
import zipfile
import zlib
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from ocr_samples import ALTO, HOCR, TSV

from chainfield import CRF, ChainfieldError, export, load, train
from chainfield.data.workbooks import write_workbook
from chainfield.jobs.convert import convert
from chainfield.jobs.tag import tag_files
from chainfield.models.migration import migrated
from chainfield.report.review import review_parts
from chainfield.runtime import store
from chainfield.scans.fields.table import read_values

ROOT = Path(__file__).parent.parent
SCAN_FIXTURES = ROOT / "tests/fields/fixtures"
MEMORY_CAP, SECONDS_FOR_A_CASE = 8 << 30, 120
SPLINTERS = [*b'\n|\r|\t| |"|,|<>|<a>|</a>|#|-|[|]|{|}|\\|:|%x[|\xff|\0|-1|1e999|99999999999|null|[]|{}|""'.split(b"|")]
ODD_VALUES = [None, True, -1, 0, 2**62, 1e308, 0.5, "", "x", "\ud800", [], [[]], {}, ["x"], [-1, 1]]


def mutate_bytes(data, rng):
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 2, 5])):
        start = rng.randrange(len(data) + 1)
        size = rng.choice([0, 1, 1, 4, 30])
        choices = [b"", rng.choice(SPLINTERS), rng.randbytes(size), data[start : start + size] * 2]
        data[start : start + size] = rng.choice(choices)
    return bytes(data)


def mutate_tree(value, rng):
    """A JSON value with one part, at any depth, replaced or removed."""
    if not value or not isinstance(value, dict | list) or rng.random() < 0.1:
        return rng.choice(ODD_VALUES)
    value, key = copy.copy(value), rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
    if rng.random() < 0.1:
        del value[key]
    else:
        value[key] = mutate_tree(value[key], rng)
    return value


def mutate_array(array, rng):
    array = array.copy()
    if array.size and rng.random() < 0.7:
        limits = np.iinfo(array.dtype) if array.dtype.kind in "iu" else None
        extremes = [0, limits.max, limits.min, 100] if limits else [0, 1] if array.dtype == bool else [0, 6e4, -6e4]
        array.reshape(-1)[rng.randrange(array.size)] = rng.choice(extremes)
        return array
    return rng.choice([array.reshape(-1)[1:], array.reshape(-1)[:0], array.reshape(1, -1), np.zeros(array.shape, "u1")])


def mutate_workbook(data, rng):
    """A zip file's checksums stop changed bytes, so this changes one of the parts within."""
    changed = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as given, zipfile.ZipFile(changed, "w") as archive:
        chosen = rng.choice([name for name in given.namelist() if "sheet1" in name or "sharedStrings" in name])
        for name in given.namelist():
            archive.writestr(name, mutate_bytes(given.read(name), rng) if name == chosen else given.read(name))
    return changed.getvalue()


def mutated(name, sample, rng):
    """A sample with a change, which is mostly made where its format's outer layer would not notice."""
    if rng.random() < 0.3:
        return mutate_bytes(sample, rng)
    if name.endswith(("jsonl", "doccano", "labelstudio")):
        value = json.loads(sample if name == "labelstudio" else sample.splitlines()[0])
        return json.dumps(mutate_tree(value, rng)).encode()
    if name.endswith(".xlsx"):
        return mutate_workbook(sample, rng)
    if name.endswith(".spacy"):
        return zlib.compress(mutate_bytes(zlib.decompress(sample), rng))
    return mutate_bytes(sample, rng)


def word_lengths(words):
    return [{"size": len(word) / 4} for word in words]


def spacy_sample():
    from spacy.tokens import Doc, DocBin
    from spacy.vocab import Vocab

    doc = Doc(Vocab(), ["Ann", "Lee", "left"], ents=["B-PER", "I-PER", "O"], pos=["PROPN", "PROPN", "VERB"])
    doc.spans["sc"] = list(doc.ents)
    return DocBin(docs=[doc]).to_bytes()


def text_targets(folder):
    """For each format, a valid file and what to do with a changed one."""
    source = folder / "source.jsonl"
    source.write_text("".join((ROOT / "examples/entities.jsonl").read_text("utf-8").splitlines(True)[:2]), "utf-8")
    tagger = train(source)
    for name in ("columns", "conllu", "csv", "tsv", "jsonl", "inline", "segmented", "doccano", "labelstudio"):
        convert(source, folder / "sample", to=name)

        def use(path, name=name):
            tag_files(tagger, [path], folder / "out", format=name, confidence=True, threads=1)
            convert(path, folder / "out", format=name, to="conllu")
            train(path, format=name, max_iterations=2, threads=1).evaluate(path, format=name)

        yield name, (folder / "sample").read_bytes(), use

    convert(source, folder / "brat", to="brat")
    (folder / "case.txt").write_bytes((folder / "brat/text-000001.txt").read_bytes())
    yield (
        "case.ann",
        (folder / "brat/text-000001.ann").read_bytes(),
        lambda path: convert(path, folder / "out", to="csv"),
    )

    def read_as(format):
        def use(path):
            convert(path, folder / "out", format=format, to="inline")
            tag_files(tagger, [path], folder / "out", format=format, confidence=True, threads=1)

        return use

    yield (
        "texts",
        b'id,text,spans\n1,"Ann left,\r\nat last.","[(0, 3, \'PER\')]"\n2,Bo ran off,B-PER O O\n',
        read_as("csv"),
    )
    yield "tabbed", b'id\ttext\tlabel\n1\t"Ann left\nat last."\t[[0, 3, "PER"]]\n', read_as("tsv")
    yield "numbered", b"# a = b\n1\tAnn\tB-PER\n2\tleft\tO\n1\tHi\tO\n\n", read_as("columns")
    yield "plus", b"# global.columns = ID FORM X:NE\n1\tAnn\tB-PER\n2\tleft\t*\n\n", read_as("conllu")
    yield "pairs", b'{"classes": [], "annotations": [["Ann left", {"entities": [[0, 3, "PER"]]}]]}', read_as("jsonl")
    yield (
        "prodigy",
        b'{"text": "Ann", "answer": "accept", "spans": [{"start": 0, "end": 3, "label": "P"}]}',
        read_as("jsonl"),
    )
    yield "crlf", b'{"id": 1, "text": "Hi\\r\\nAnn left", "label": [[3, 6, "PER"]], "Comments": []}', read_as("doccano")
    yield (
        "webanno",
        b"#FORMAT=WebAnno TSV 3.3\n#T_SP=a.B|c\n\n1-1\t0-3\tAnn\tP[1]|Q\t\n1-1.1\t0-2\tAn\tR\t\n1-2\t4-6\tBo\tP[1]\t\n",
        read_as("webanno"),
    )

    for name in ("xml", "parquet"):
        convert(source, folder / "sample", to=name)
        yield name, (folder / "sample").read_bytes(), read_as(name)

    if find_spec("spacy"):
        yield "docs.spacy", spacy_sample(), read_as("spacy")

    def train_with(option):
        (folder / "tiny.conll").write_text("a x A\nb y B\nc x A\n")
        return lambda path: train(folder / "tiny.conll", max_iterations=2, threads=1, **{option: path})

    yield "template", b"# a\nU0:%x[-1,0]/%x[0,1]\nB1:%x[0,0]\nB\n", train_with("template")
    yield "vectors", b"3 2\na 0.5 1\nb -1 2e-1\nc 0 1\n", train_with("vectors")
    patterns = b'*\nu:%X[@-1,0] # a\nb:%t[-1,1,"^\\l*x?$"]\n*:%m[0,0,"."]\n'
    yield "patterns", patterns, train_with("template")
    (folder / "patterns.sample").write_bytes(patterns)
    export(train_with("template")(folder / "patterns.sample"), folder / "sample", to="wapiti")
    yield "wapiti model", (folder / "sample").read_bytes(), lambda path: load(path).evaluate(folder / "tiny.conll")
    yield "lexicon", b"a\tkind\nb c\n/[ab]+/\n", train_with("lexicon")
    yield "rules", b"# a\nb c\tX\n/(a|\\d{2})+/i\tY\n", lambda path: train(rules=path).tag("a b c. 12")
    yield (
        "crfsuite",
        b"@weight:2\nA\tw\\:a:0.5\tb\nB\tc\n\n",
        lambda path: train(path, format="crfsuite", max_iterations=2).evaluate(path, format="crfsuite"),
    )
    yield (
        "text.txt",
        "Dr. Curie left (Oslo).\n\n三天 (^_^) a@b.cz".encode(),
        lambda path: tag_files(tagger, [path], folder / "out"),
    )

    def read_table(path):
        read_values(path, ["a.png", "b.png"], None)

    items = b'file,no,who,name,price\na,1,"[""x""]",Tea,4\na,1,,Jam,2\nb,2,y,Tea,4\nb,2,,Jam,3\n'
    yield "values.csv", items, read_table
    write_workbook(workbook := io.BytesIO(), {"May": [["file", "total"], ["a.png", 4.5]]})
    yield "values.xlsx", workbook.getvalue(), read_table
    write_workbook(workbook := io.BytesIO(), {"May": [["text", "spans"], ["Ann left at last.", '[[0, 3, "P"]]']]})
    yield "texts.xlsx", workbook.getvalue(), read_as("xlsx")

    def review(path):
        (result,) = tagger.extract(path)
        "".join(review_parts([result])).encode()
        if result.error is not None:
            raise ChainfieldError(result.error)

    for name, sample in {"scan.tsv": TSV, "scan.hocr": HOCR, "scan.alto": ALTO}.items():
        yield name, sample.encode(), review

    for record in sorted(SCAN_FIXTURES.glob("*.json")):

        def use(path, model=load(record.with_suffix(".model"))):  # noqa: B008
            "".join(review_parts(list(model.extract(path)))).encode()
            train(path, max_iterations=2, threads=1)

        sample = json.loads(record.read_bytes())
        if "lines" in sample:
            sample.setdefault("fields", {label: value for label, value, _ in sample["expected"]})
        yield f"{record.stem}.jsonl", json.dumps(sample).encode(), use

    tokens = [[{"w": "a"}, {"w": "b"}]]
    CRF().fit(tokens, [["A", "B"]]).to_crfsuite(folder / "sample")
    yield "crfsuite model", (folder / "sample").read_bytes(), lambda path: CRF.from_crfsuite(path).predict(tokens)


def cases(folder, rounds, rng):
    """Write each changed file, and yield its name, what it holds, and what to do with it."""
    for name, sample, use in text_targets(folder):
        (folder / name).write_bytes(sample)
        use(folder / name)  # if the sample itself were refused, no change to it would get further
        for _ in range(rounds):
            changed = mutated(name, sample, rng)
            (folder / name).write_bytes(changed)
            yield name, changed[:600], use

    # A model's checksum stops changed bytes, so these change what is under it.
    # Each fixture is tried as its release wrote it, and in the present format.
    (folder / "sample.crfsuite").write_text("NUM\tword=Три\tsize:0.5\nNOUN\tword=дня\n", "utf-8")
    for path in sorted((ROOT / "tests").glob("**/fixtures/*.model")):

        def use(changed, path=path):
            if path.parent == SCAN_FIXTURES:
                list(load(changed).extract(path.with_suffix(".json")))
            elif "attributes" in path.name:
                load(changed).evaluate(folder / "sample.crfsuite")
            else:
                load(changed, word_lengths if "function" in path.name else None).tag(
                    "Три дня в Oslo, 9.90", confidence=True
                )

        with store.opened(path) as stored:
            versions = [stored, migrated(stored)]
        use(path)  # if the sample itself were refused, no change to the model would reach a kernel
        for _ in range(rounds):
            whole = rng.choice(versions)
            settings, arrays, key = whole.settings, dict(whole.arrays), rng.choice(sorted(whole.arrays))
            if rng.random() < 0.5:
                arrays[key] = mutate_array(arrays[key], rng)
            else:
                key = rng.choice([*settings, "model", "model"])
                settings = {**settings, key: mutate_tree(settings[key], rng)}
            (folder / path.name).write_bytes(store.to_bytes(store.Contents(settings, arrays, whole.version)))
            yield path.name, key, use


def main(rounds, seed=0):
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
    faulthandler.enable()
    warnings.simplefilter("ignore")
    outcomes, places = {"results": 0, "refusals": 0, "faults": 0}, set()
    with tempfile.TemporaryDirectory() as folder:
        for name, shown, use in cases(Path(folder), rounds, random.Random(seed)):
            faulthandler.dump_traceback_later(SECONDS_FOR_A_CASE, exit=True)
            try:
                use(Path(folder) / name)
                outcomes["results"] += 1
            except ChainfieldError:
                outcomes["refusals"] += 1
            except Exception as error:
                outcomes["faults"] += 1
                place = [frame for frame in traceback.extract_tb(error.__traceback__) if "chainfield" in frame.filename]
                if (where := f"{place[-1].filename}:{place[-1].lineno}") not in places:
                    places.add(where)
                    print(f"{name}: {error!r:.200} at {where}\n    {shown!r}", file=sys.stderr)
    print(json.dumps(outcomes))
    return bool(outcomes["faults"])


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
