"""The files of a pretrained model, in a folder or on the Hugging Face hub. Nothing else here reaches the network."""

import os
import re
from pathlib import Path

from chainfield.errors import ChainfieldError, InputError, MissingExtraError
from chainfield.runtime.files import PathLike
from chainfield.runtime.ledger import note_input

_HUB_NAME = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*", re.ASCII)
_FILE_ENDINGS = (".model", ".vec", ".txt", ".bin", ".gz", ".json", ".safetensors")


def located(name: PathLike) -> str:
    """A path that exists, or else a name on the hub. What looks like a mistyped path is never sent to the hub."""
    path = os.path.expanduser(name)
    if not (os.path.exists(path) or (isinstance(name, str) and _is_hub_name(name))):
        remedy = "Check the path, or give a Hugging Face name such as FacebookAI/xlm-roberta-base."
        raise InputError.at(os.fspath(name), None, f"there is no such file or folder. {remedy}")
    return path


def model_file(model: str, file_name: str) -> Path | None:
    """A file of a `located` model, downloaded if need be. None if the model has no such file."""
    if os.path.exists(model):
        path = Path(model, file_name)
        note_input(path)
        return path if path.is_file() else None
    try:
        from huggingface_hub import errors, hf_hub_download
    except ImportError:
        remedy = 'In a clone of Chainfield, run: pip install ".[hub]"'
        raise MissingExtraError(f"fetching {model} needs the hub extra. {remedy}") from None
    try:
        return Path(hf_hub_download(model, file_name))
    except errors.LocalEntryNotFoundError:
        raise ChainfieldError(
            f"{model}: the Hugging Face hub cannot be reached or does not offer it, and its {file_name} is not in the "
            "cache. Check the name and the network, or give a folder that holds the model."
        ) from None
    except errors.EntryNotFoundError:
        return None
    except (OSError, errors.HFValidationError) as error:
        cause = str(error).strip().partition("\n")[0].partition(" (Request")[0].rstrip(".")
        problem = f"this is no path, and the Hugging Face hub does not give it ({cause})"
        raise ChainfieldError(f"{model}: {problem}. Check the name.") from None


def _is_hub_name(name: str) -> bool:
    is_in_a_folder = "/" in name and os.path.isdir(name.partition("/")[0])
    return bool(_HUB_NAME.fullmatch(name)) and not is_in_a_folder and not name.lower().endswith(_FILE_ENDINGS)
