"""A tagger's parts as the settings and arrays of a model file, and back."""

from dataclasses import asdict
from pkgutil import resolve_name
from typing import TypeVar

from chainfield.data.corpus import Origin
from chainfield.data.tokenize import Tokenizer
from chainfield.models.kinds import HEADS, KINDS, stored_class
from chainfield.models.migration import migrated
from chainfield.runtime import store
from chainfield.scans.geometry.reader import ScanReader
from chainfield.tagger.pipeline import Pipeline

AnyTagger = TypeVar("AnyTagger", bound=Pipeline)


def contents_of(tagger: Pipeline) -> store.Contents:
    """What `restored` reads."""
    model = tagger.model.contents()
    settings = {
        "kind": tagger.kind,
        "heads": [{"type": head.stored_as, **head.settings()} for head in tagger.heads],
        "tokenizer": asdict(tagger.tokenizer),
        "origin": asdict(tagger.origin),
        "scans": asdict(tagger.scan_reader),
        "model": model.settings,
    }
    contents = store.Contents(settings, model.arrays)
    return contents if tagger.segmenter is None else contents.with_part("segmenter", tagger.segmenter.contents())


def restored(tagger_class: type[AnyTagger], stored: store.Contents) -> AnyTagger:
    """The tagger that this release or an earlier one stored, with every value checked."""
    contents = migrated(stored)
    settings = contents.settings
    store.require(settings["kind"] in KINDS, f"its kind is {settings['kind']!r:.40}")
    heads = tuple(stored_class(HEADS, head["type"]).restore(head) for head in settings["heads"])
    store.require(0 < len(heads) == len({head.name for head in heads}), "it has no chains, or two of one name")
    if any(head.follows_others for head in heads):
        is_in_order = heads[0].labels.scheme is not None and [head.follows_others for head in heads] == [False, True]
        store.require(is_in_order and KINDS[settings["kind"]].learns_nested_spans, "its inner chain is invalid")
    restore = resolve_name(KINDS[settings["kind"]].restore)
    of_model, rules, segmenter = store.Contents(settings["model"], contents.arrays), None, None
    if "rules" in of_model.settings:
        from chainfield.models.rules.model import restore_under_rules

        model, rules = restore_under_rules(restore, of_model, heads)
    else:
        model = restore(of_model, heads)
    if "segmenter" in settings:
        from chainfield.models.segmenter.model import Segmenter

        segmenter = Segmenter.restore(contents.part("segmenter"))
    tokenizer, origin = store.record(Tokenizer, settings["tokenizer"]), store.record(Origin, settings["origin"])
    scan_reader = store.record(ScanReader, settings["scans"])
    return tagger_class(settings["kind"], model, heads, tokenizer, origin, scan_reader, segmenter, rules)
