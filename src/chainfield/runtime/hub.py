"""The files of a pretrained model, in a folder or on the Hugging Face hub. Nothing else here reaches the network."""

import os
import re
from importlib import import_module
from pathlib import Path
from types import ModuleType

from chainfield.errors import ChainfieldError, InputError, MissingExtraError
from chainfield.runtime.files import PathLike
from chainfield.runtime.ledger import note_input

_HUB_NAME = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*", re.ASCII)
# The hub's own way to name one file of a model.
_FILE_ADDRESS = re.compile(r"hf://(?P<model>\w[\w.-]*/\w[\w.-]*)/(?P<file>.+)", re.ASCII)
_FILE_ENDINGS = (".model", ".vec", ".txt", ".bin", ".gz", ".json", ".safetensors")


def located(name: PathLike) -> str:
    """A path that exists, or else a name on the hub. What looks like a mistyped path is never sent to the hub."""
    path = os.path.expanduser(name)
    if not (os.path.exists(path) or (isinstance(name, str) and _is_hub_name(name))):
        remedy = "Check the path, or give a Hugging Face name such as FacebookAI/xlm-roberta-base."
        raise InputError.at(os.fspath(name), None, f"there is no such file or folder. {remedy}")
    return path


def single_file(place: str) -> Path | None:
    """The file that a `located` name stands for, downloaded if need be. None if it names a folder or a whole model."""
    if address := _FILE_ADDRESS.fullmatch(place):
        if path := model_file(address["model"], address["file"]):
            return path
        raise InputError.at(place, None, f"{address['model']} has no such file. Check the name.")
    return Path(place) if os.path.exists(place) and not os.path.isdir(place) else None


def model_file(model: str, *names: str) -> Path | None:
    """The first of these files that a `located` model has, downloaded if need be. None if it has none of them."""
    if os.path.exists(model):
        paths = [Path(model, name) for name in names]
        found = next(filter(Path.is_file, paths), None)
        note_input(found or paths[0])
        return found
    hub, is_in_reach = _client(model), True
    for name in names:
        try:
            return Path(hub.hf_hub_download(model, name))
        except hub.errors.LocalEntryNotFoundError:
            is_in_reach = False  # the cache may still hold one of the others
        except hub.errors.EntryNotFoundError:
            continue
        except (OSError, hub.errors.HFValidationError) as error:
            raise _not_given(model, error) from None
    if not is_in_reach:
        raise ChainfieldError(
            f"{model}: the Hugging Face hub cannot be reached or does not offer it, and its {names[0]} is not in the "
            "cache. Check the name and the network, or give a folder that holds the model."
        )
    return None


def file_names(model: str) -> list[str]:
    """The files of a `located` model, in alphabetical order."""
    if os.path.exists(model):
        return sorted(os.listdir(model))
    hub = _client(model)
    try:
        return sorted(hub.list_repo_files(model))
    except Exception as error:  # each release of the client has its own HTTP library, and so its own errors
        raise _not_given(model, error) from None


def _client(model: str) -> ModuleType:
    try:
        return import_module("huggingface_hub")
    except ImportError:
        remedy = 'In a clone of Chainfield, run: pip install ".[hub]"'
        raise MissingExtraError(f"fetching {model} needs the hub extra. {remedy}") from None


def _not_given(model: str, error: Exception) -> ChainfieldError:
    cause = str(error).strip().partition("\n")[0].partition(" (Request")[0].rstrip(".")
    problem = f"this is no path, and the Hugging Face hub does not give it ({cause})"
    return ChainfieldError(f"{model}: {problem}. Check the name.")


def _is_hub_name(name: str) -> bool:
    if _FILE_ADDRESS.fullmatch(name):
        return True
    is_in_a_folder = "/" in name and os.path.isdir(name.partition("/")[0])
    return bool(_HUB_NAME.fullmatch(name)) and not is_in_a_folder and not name.lower().endswith(_FILE_ENDINGS)
