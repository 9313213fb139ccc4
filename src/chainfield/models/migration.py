"""Model files of earlier formats, rewritten in memory as the present one. Only this file knows the old layouts."""

from typing import Any

from chainfield.runtime.store import Contents

_WEIGHT_ARRAYS = ("pair_counts", "pair_labels", "pair_weights", "edge_counts", "edge_labels", "edge_weights")
_FORMAT_1_SCAN_TOKENS = {"layout": "words.v1", "fields": "fine.v1"}


def migrated(contents: Contents) -> Contents:
    """The contents of a tagger's file, whichever release wrote it."""
    return _from_format_1(contents) if contents.version == 1 else contents


def _from_format_1(old: Contents) -> Contents:
    """Format 1 had one chain, except for fields, and a layout of its own for each kind of linear model."""
    kind, model, arrays = old.settings["kind"], old.settings["model"], old.arrays
    origin = dict(old.settings["origin"])
    scans = {key: origin.pop(key) for key in ("reading_order", "ocr", "lang") if key in origin}
    scans |= {"tokens": _FORMAT_1_SCAN_TOKENS.get(kind), "uses_ocr_confidence": False}
    heads = [{"type": "tags", "name": "tags", "labels": old.settings["labels"]}]
    if kind == "fields":
        scans |= {"by_blocks": model["by_blocks"], "is_one_sequence": True}
        heads = [{"type": "field", "name": name, "known": model["known"].get(name, [])} for name in model["fields"]]
    if sources := _format_1_sources(kind, model):
        edges = {"type": "templates.v1", "templates": model["edge_templates"]} if "edge_templates" in model else None
        model = {"sources": sources, "edge_source": edges}
        first_chain = (*_WEIGHT_ARRAYS, "transitions")
        arrays = {f"0/{name}" if name in first_chain else name: array for name, array in arrays.items()}
    tokenizer = {**old.settings["tokenizer"], "version": 1}
    parts = {"kind": kind, "heads": heads, "tokenizer": tokenizer, "origin": origin, "scans": scans, "model": model}
    return Contents(parts, arrays)


def _format_1_sources(kind: str, model: dict[str, Any]) -> list[dict[str, Any]]:
    if kind in ("crf", "memm"):
        templates = {"type": "templates.v1"} | {key: model[key] for key in ("templates", "derived") if key in model}
        return [templates, {"type": "function.v1"}] if model.get("needs_function") else [templates]
    if kind == "layout":
        return [{"type": "layout.v1", "columns": model["extras"]}]
    return [{"type": f"{kind}.v1"}] if kind in ("attributes", "fields") else []
