"""Reading text and writing files, with errors that name the file."""

import codecs
import errno
import io
import os
import stat
import sys
from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import BinaryIO

from chainfield.errors import InputError, OutputError
from chainfield.runtime.ledger import Barrier, allowed_mode, note_input, note_output

PathLike = str | os.PathLike[str]
STANDARD_INPUT = "-"
BYTE_ORDER_MARK = "\ufeff"
PIECE_BYTES = 1 << 19
_drafts: set[Path] = set()


def display_name(path: PathLike) -> str:
    """A path as messages show it."""
    return "standard input" if path == STANDARD_INPUT else os.fspath(path)


def open_input(path: PathLike, buffering: int = -1) -> BinaryIO:
    """Open one of the user's files for reading. From then on the run cannot replace it."""
    note_input(path)
    return open(path, "rb", buffering)


def read_pieces(
    path: PathLike, encoding: str | None = None, keep_mark: bool = False, most_bytes: int | None = None
) -> Iterator[str]:
    """The text of a file, or of standard input, as it arrives. Line ends are kept as they are.

    The byte-order mark of UTF-8 is dropped, unless `keep_mark` is set. `most_bytes` asks for smaller pieces than usual.
    """
    name, lines_read = display_name(path), 0
    decoder = _decoder(encoding, keep_mark)
    wrong_encoding = (
        f"this is not {encoding or 'UTF-8'} text. "
        "Name the file's encoding with --encoding, such as cp1251, euc-jp or utf-16."
    )
    try:
        with _standard_input() if path == STANDARD_INPUT else open_input(path, buffering=0) as stream:
            while True:
                raw = stream.read(min(most_bytes or PIECE_BYTES, PIECE_BYTES))
                piece = decoder.decode(raw, final=not raw)
                if "\0" in piece:
                    line = lines_read + piece.count("\n", 0, piece.index("\0")) + 1
                    raise InputError.at(name, line, f"there is a NUL character, so {wrong_encoding}")
                if piece:
                    yield piece
                if not raw:
                    return
                lines_read += raw.count(b"\n")
    except UnicodeDecodeError as error:
        line = lines_read + error.object.count(b"\n", 0, error.start) + 1
        raise InputError.at(name, line, wrong_encoding) from None
    except UnicodeError:
        raise InputError.at(name, 1, wrong_encoding) from None
    except OSError as error:
        raise InputError.at(name, None, f"cannot read it ({error.strerror}). Check the path.") from None


def read_text(path: PathLike, encoding: str | None = None) -> str:
    """The whole text of a file, or of standard input."""
    return "".join(read_pieces(path, encoding))


def _standard_input() -> AbstractContextManager[BinaryIO]:
    with suppress(io.UnsupportedOperation):  # it is no real file
        note_input(sys.stdin.fileno())
    # Unbuffered, so that a read returns what has come, and holds no lock if Python exits meanwhile.
    return nullcontext(getattr(sys.stdin.buffer, "raw", sys.stdin.buffer))


def _decoder(encoding: str | None, keep_mark: bool) -> codecs.IncrementalDecoder:
    try:
        "".encode(encoding or "utf-8")  # also refuses codecs that are not text encodings, such as zip
        codec = codecs.lookup(encoding or "utf-8").name
    except (LookupError, UnicodeError):
        raise InputError(f"--encoding {encoding} is not known. Try utf-8, cp1251 or euc-jp.") from None
    return codecs.getincrementaldecoder("utf-8-sig" if codec == "utf-8" and not keep_mark else codec)()


@contextmanager
def write_atomically(path: PathLike, barriers: Collection[Barrier] = ()) -> Iterator[BinaryIO]:
    """A stream whose bytes replace `path` only if the block ends without an error.

    Nobody whom the `barriers` keep out can read the new file.
    """
    try:
        if is_stream(path):
            with open(path, "wb") as device:
                yield device
            return
        note_output(path, os.fspath(path))
        target = Path(os.path.realpath(path))
        with _draft_for(target, barriers) as (draft, stream):
            yield stream
            # A reader may have carried on after the refusal, as it does after a file that is damaged.
            note_output(path, os.fspath(path))
            stream.flush()
            os.fsync(stream.fileno())
            if not draft.exists():
                _give_name(stream.fileno(), draft)
            stream.close()
            if target.exists():
                draft.chmod(target.stat().st_mode & allowed_mode(barriers, target, draft.stat().st_gid))
            draft.replace(target)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise _unwritable(path, error) from None


@contextmanager
def open_output(path: PathLike | None) -> Iterator[BinaryIO]:
    """Standard output, or a file that is written atomically."""
    if path is not None and path != "-":
        with write_atomically(path) as stream:
            yield stream
        return
    with suppress(io.UnsupportedOperation):  # it is no real file
        note_output(sys.stdout.fileno(), "standard output")
    if isinstance(sys.stdout.buffer, io.FileIO):
        # Python was told not to buffer. A raw write may then take only some of the bytes, and raise nothing.
        with open(sys.stdout.fileno(), "wb", closefd=False) as stream:
            yield stream
    else:
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()


def check_writable(path: PathLike) -> None:
    """Fail now if `write_atomically` could not start, so that no long job is wasted."""
    try:
        if not is_stream(path):
            note_output(path, os.fspath(path))
            with _draft_for(Path(os.path.realpath(path))):
                pass
    except OSError as error:
        raise _unwritable(path, error) from None


def is_stream(path: PathLike) -> bool:
    """True for a device or a pipe, which must be written to and never replaced."""
    return os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path)


def discard_drafts() -> None:
    """Delete every half-written file, for a process that is about to end at once."""
    for draft in list(_drafts):
        _discard(draft)


def _discard(draft: Path) -> None:
    with suppress(OSError):
        draft.unlink()
    _drafts.discard(draft)


@contextmanager
def _draft_for(target: Path, barriers: Collection[Barrier] = ()) -> Iterator[tuple[Path, BinaryIO]]:
    """A hidden path beside `target`, and a new file. Where it can, the file stays nameless, so no kill leaves it."""
    if target.is_dir():
        raise OSError(errno.EISDIR, "it is a folder")
    if target.exists() and not os.access(target, os.W_OK):
        raise OSError(errno.EACCES, "it is read-only")
    # While it is written, the draft is no more open to others than the file that it replaces.
    mode = target.stat().st_mode & 0o777 if target.exists() else 0o666
    mode &= allowed_mode(barriers, target, _group_of_new_files(target.parent))
    draft = target.with_name(f".{target.name[:48]}.{os.urandom(4).hex()}.part")
    _drafts.add(draft)
    try:
        nameless = _open_nameless(draft, mode)
        with open(draft, "xb", opener=lambda name, flags: nameless or os.open(name, flags, mode)) as stream:
            yield draft, stream
    finally:
        _discard(draft)


def _group_of_new_files(folder: Path) -> int | None:
    """None where that depends on the system: some give a file its folder's group, and others its maker's."""
    status = folder.stat()
    is_certain = status.st_mode & stat.S_ISGID or not hasattr(os, "getegid") or status.st_gid == os.getegid()
    return status.st_gid if is_certain else None


def _open_nameless(draft: Path, mode: int) -> int | None:
    """Only Linux has such files, and not on every file system. A trial shows that one can be named later."""
    if not hasattr(os, "O_TMPFILE"):
        return None
    try:
        with open(os.open(draft.parent, os.O_TMPFILE | os.O_WRONLY, mode), "wb") as trial:
            _give_name(trial.fileno(), draft)
        draft.unlink()
        return os.open(draft.parent, os.O_TMPFILE | os.O_WRONLY, mode)
    except OSError:
        return None


def _give_name(descriptor: int, path: Path) -> None:
    # Beside a full path src_dir_fd is unused, but without it os.link does not follow the symbolic link.
    os.link(f"/proc/self/fd/{descriptor}", path, src_dir_fd=descriptor)


def _unwritable(path: PathLike, error: OSError) -> OutputError:
    reason = "its folder does not exist" if error.errno == errno.ENOENT else error.strerror
    return OutputError(f"{os.fspath(path)}: cannot write it ({reason}). Choose another output path.")
