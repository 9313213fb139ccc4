"""Tables of vectors as they are published: an encoder's sub-word table, or a text file of word2vec or fastText.

Either becomes pieces in UTF-8, with a row for each. A piece that can only start a word has a space in front.
"""

import gzip
import json
import os
import re
import zlib
from codecs import BOM_UTF8
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, deserialize, safe_open

from chainfield.data.tokenize import count_unspaced
from chainfield.errors import ChainfieldError, InputError
from chainfield.native.jit import Array
from chainfield.runtime import hub
from chainfield.runtime.files import PathLike
from chainfield.runtime.ledger import note_input
from chainfield.runtime.store import require

# Published files list their words by frequency, and go on into millions of misspellings.
MOST_WORDS = 500_000
_TOKENIZER_FILES = ("tokenizer.json", "vocab.txt", "vocab.json")
_TEXT_FILE = re.compile(r"(?!readme|licen[cs]e|requirements).*\.(vec|txt)(\.gz)?", re.IGNORECASE)
_TABLE_NAME = re.compile(r"(.*\.)?(word_embeddings|tok_embeddings|embed_tokens|wte|shared|embeddings?)(\.weight)?")
# A byte-level vocabulary writes a printable byte as itself, and the others as the characters from U+0100 on.
_PRINTABLE_BYTES = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
_BYTE_OF_CHARACTER = dict(enumerate(sorted(set(range(256)) - set(_PRINTABLE_BYTES)), 0x100))
_SENTENCEPIECE_SPACE, _BYTE_LEVEL_SPACE, _WORDPIECE_INSIDE, _WORD_END = "▁", "Ġ", "##", "</w>"
_NUMBER = re.compile(rb"-?[\d.]*\d(e[-+]?\d+)?")
_TEXT_REMEDY = "Give word vectors as text: a word and its numbers on each line."


def read_vectors(name: PathLike) -> tuple[dict[bytes, int], Array]:
    """The pieces of a file, a folder or a model on the hub, each with its row's number; and the rows, float32."""
    place = hub.located(name)
    if path := hub.single_file(place):
        return _read_text(os.fspath(path))
    tokenizer = hub.model_file(place, *_TOKENIZER_FILES)
    if tokenizer is None:
        return _read_text(os.fspath(_only_text_file(place)))
    try:
        pieces, rows = _pieces(tokenizer), _embeddings(place)
        is_whole = rows.ndim == 2 and 0 <= min(pieces.values()) <= max(pieces.values()) < len(rows)
        require(is_whole and np.isfinite(rows).all(), "they do not give each sub-word a vector")
        return pieces, rows
    except ChainfieldError:
        raise
    except (OSError, ValueError, LookupError, TypeError, AttributeError, SafetensorError) as error:
        raise InputError.at(place, None, f"its tokeniser or weights are damaged ({error}). Copy them again.") from None


def pieces_of_tokenizer(tokenizer: dict[str, Any]) -> dict[bytes, int]:
    """The pieces in the JSON of a Hugging Face tokeniser, with their numbers. Special tokens are left out."""
    listed = tokenizer["model"]["vocab"]
    numbers = listed if isinstance(listed, dict) else {piece: row for row, (piece, _) in enumerate(listed)}
    special = {token["content"] for token in tokenizer.get("added_tokens", ()) if token["special"]}
    return _spelled({piece: row for piece, row in numbers.items() if piece not in special})


def _read_text(path: str) -> tuple[dict[bytes, int], Array]:
    note_input(path)
    rows: dict[bytes, Array] = {}
    size = 0
    try:
        with gzip.open(path) if path.endswith(".gz") else open(path, "rb") as stream:
            for number, line in enumerate(islice(stream, MOST_WORDS), 1):
                cells = line.removeprefix(BOM_UTF8).split()
                is_header = not rows and len(cells) == 2 and all(map(bytes.isdigit, cells))
                if is_header:
                    size = int(cells[1])
                elif cells:
                    size = size or len(cells) - 1
                    # A few published words hold a space, so the numbers are counted from the end.
                    rows.setdefault(b" ".join(cells[:-size]), _vector(cells, size, path, number))
    except (OSError, EOFError, zlib.error) as error:
        raise InputError.at(path, None, f"cannot read it ({error}). Check the file.") from None
    if not rows:
        raise InputError.at(path, None, f"there are no vectors in it. {_TEXT_REMEDY}")
    return {word: row for row, word in enumerate(rows)}, np.stack(list(rows.values()))


def _vector(cells: list[bytes], size: int, path: str, line: int) -> Array:
    try:
        with np.errstate(over="ignore"):
            vector = np.array(cells[-size:], np.float32)
    except ValueError:
        vector = np.empty(0, np.float32)
    has_spare_number = len(cells) > size + 1 and _NUMBER.fullmatch(cells[-size - 1])
    if not 0 < size < len(cells) or len(vector) != size or has_spare_number or not np.isfinite(vector).all():
        problem = f"this is not a word and {size} numbers" if line > 1 else "this is not a word and its numbers"
        raise InputError.at(path, line, f"{problem}. {_TEXT_REMEDY}")
    return vector


def _only_text_file(model: str) -> Path:
    """The word vectors of a folder, or of a model on the hub, that has no tokeniser."""
    names = list(filter(_TEXT_FILE.fullmatch, hub.file_names(model)))
    if len(names) > 1:
        example = os.path.join(model, names[0]) if os.path.isdir(model) else f"hf://{model}/{names[0]}"
        raise InputError.at(model, None, f"{len(names)} of its files could be word vectors. Name one, as in {example}")
    if names and (path := hub.model_file(model, names[0])):
        return path
    problem = "it has no tokenizer.json, vocab.txt or vocab.json, and no word vectors in text."
    raise InputError.at(model, None, f"{problem} Give a Hugging Face encoder, or a text file of word vectors.")


def _pieces(tokenizer: Path) -> dict[bytes, int]:
    if tokenizer.name == "tokenizer.json":
        return pieces_of_tokenizer(_json(tokenizer))
    if tokenizer.name == "vocab.json":
        return _spelled(_json(tokenizer))
    return _spelled({piece: row for row, piece in enumerate(tokenizer.read_text("utf-8").split("\n")) if piece})


def _spelled(numbers: dict[str, int]) -> dict[bytes, int]:
    """Each family of tokenisers has its own mark for the bounds of a word. The commonest mark tells the family."""
    marks = (_SENTENCEPIECE_SPACE, _BYTE_LEVEL_SPACE, _WORDPIECE_INSIDE, _WORD_END)
    mark = max(marks, key="\n".join(numbers).count)
    if mark == _BYTE_LEVEL_SPACE:
        spellings = [piece.translate(_BYTE_OF_CHARACTER).encode("latin-1", "replace") for piece in numbers]
    elif mark == _WORDPIECE_INSIDE:
        spellings = [_wordpiece(piece).encode() for piece in numbers]
    else:
        spellings = [piece.replace(_SENTENCEPIECE_SPACE, " ").removesuffix(_WORD_END).encode() for piece in numbers]
    return dict(zip(spellings, numbers.values(), strict=True))


def _wordpiece(piece: str) -> str:
    """BERT cuts a word at every mark and Chinese character, so such a piece may stand anywhere in one."""
    text = piece.removeprefix(_WORDPIECE_INSIDE) or piece
    if len(text) == 1 and (not text.isalnum() or count_unspaced(text)):
        return piece
    return f" {text}" if text == piece else text


def _embeddings(model: str) -> Array:
    """The table from the model's weights, which are read as plain arrays."""
    path = hub.model_file(model, "model.safetensors", "model.safetensors.index.json")
    if path is not None and path.suffix == ".json":
        shards = [Path(shard).name for name, shard in _json(path)["weight_map"].items() if _TABLE_NAME.fullmatch(name)]
        path = hub.model_file(model, shards[0])
    if path is None:
        remedy = "Load it with transformers, call save_pretrained, and give that folder."
        raise InputError.at(model, None, f"it has no model.safetensors, and other weights can run code. {remedy}")
    with safe_open(path, "np") as weights:
        name = next(filter(_TABLE_NAME.fullmatch, weights.keys()), None)
        if name is None:
            raise InputError.at(model, None, "its weights have no table of sub-words. Give a text encoder.")
        if weights.get_slice(name).get_dtype() != "BF16":
            return weights.get_tensor(name).astype(np.float32, copy=False)
    # NumPy has no bfloat16, which is the upper half of a float32.
    stored = dict(deserialize(path.read_bytes()))[name]
    return (np.frombuffer(stored["data"], "<u2").astype(np.uint32) << 16).view(np.float32).reshape(stored["shape"])


def _json(path: Path) -> Any:
    return json.loads(path.read_bytes())
