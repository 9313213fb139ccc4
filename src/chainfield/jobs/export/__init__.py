"""A trained model, written for another toolkit."""

from chainfield.errors import ChainfieldError
from chainfield.models.exchange.exporting import to_crfsuite, to_wapiti
from chainfield.runtime.files import PathLike, write_atomically
from chainfield.runtime.ledger import input_barriers, keeping_ledger, note_input
from chainfield.tagger import Tagger, load

_ENCODERS = {"wapiti": to_wapiti, "crfsuite": to_crfsuite}


@keeping_ledger()
def export(model: Tagger | PathLike, output: PathLike, *, to: str) -> None:
    """Write a model with which Wapiti or CRFsuite gives the same tags.

    Args:
        model: A CRF that was trained on a template or on ready attributes, or its file.
        output: The file to write, which is replaced only if all goes well.
        to: "wapiti" or "crfsuite".
    """
    if to not in _ENCODERS:
        raise ChainfieldError(f"--to is {to!r}. Choose from {', '.join(_ENCODERS)}.")
    tagger = model if isinstance(model, Tagger) else load(model)
    if tagger.path is not None:
        note_input(tagger.path)
    named = tagger.model.named_weights()
    if named is None:
        raise ChainfieldError(
            f"{tagger.path or 'the model'} cannot be exported: it has features that other toolkits cannot make, or it "
            "is from 0.2.0, which kept no names of features. Train a CRF on CRFsuite's attributes, or with --template "
            "and no word lists, rules, vectors or feature function."
        )
    sections = _ENCODERS[to](*named, tagger.labels)
    with write_atomically(output, tagger.barriers | input_barriers()) as stream:
        stream.writelines(sections)
