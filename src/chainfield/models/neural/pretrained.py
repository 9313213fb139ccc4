"""Hugging Face encoders: fetched by name, and built again from a model file. Neither way runs their code."""

import inspect
import json
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch

from chainfield.errors import ChainfieldError, MissingExtraError, ModelFileError
from chainfield.features.vectors.reading import pieces_of_tokenizer
from chainfield.features.vectors.table import VectorTable
from chainfield.models.neural.subwords import EncoderInput
from chainfield.runtime import hub
from chainfield.runtime.store import Contents, require

try:
    import tokenizers
    import transformers
    from transformers.models.auto import modeling_auto
except ImportError as error:
    raise MissingExtraError(
        f"a transformer needs the transformers extra ({error}). "
        'In a clone of Chainfield, run: pip install ".[transformers]"'
    ) from None

PREFIX = "encoder."
_LONGEST_WINDOW = 512
_LARGEST_SIZE = 2**24
# By how a config's key ends: numbers that cost time or memory before any weight can be compared with them.
_LIMITS = {
    ("layers", "layer", "groups", "stacks", "networks", "experts", "repeats", "block_sizes"): 256,
    ("attention_window", "block_size", "chunk_length"): 4096,
}
# Keys of a config that can name code or files to fetch, or that change what the encoder returns.
_DROPPED_KEYS = frozenset(
    {"auto_map", "custom_pipelines", "quantization_config", "transformers_weights", "architectures", "dtype"}
    | {"torch_dtype", "id2label", "label2id", "num_labels", "output_attentions", "output_hidden_states", "return_dict"}
)
# These fetch compiled kernels from the hub.
_REFUSED_TYPES = frozenset({"mra", "yoso"})
_LOADING = threading.Lock()


def read_config(name: str) -> Any:
    """The config of that name or folder, as `transformers` parses it. This fetches no weights."""
    hub.model_file(name, "config.json")  # says plainly if the hub is out of reach
    with _as_unusable(name), _quietly():
        stored, _ = transformers.PretrainedConfig.get_config_dict(name)
        parsed = _architecture(_harmless(stored))[1]
        parsed.architectures = stored.get("architectures") or []
        parsed.id2label = {int(number): str(label) for number, label in stored.get("id2label", {}).items()}
    return parsed


def check_layers(name: str, layers: int) -> None:
    """Refuse a number of layers that the encoder does not have."""
    depth = read_config(name).num_hidden_layers
    if type(layers) is not int or not 1 <= layers <= depth:
        raise ChainfieldError(f"--layers is {layers!r}, and {name} has {depth}. Give a number from 1 to {depth}.")


def fetch(
    name: str, spaced: bool, verbose: bool, layers: int | None = None, label_count: int | None = None
) -> tuple[Any, dict[str, Any], Any, EncoderInput]:
    """The encoder of that name or folder, its config, its tokeniser, and how its input is laid out.

    `layers` keeps only the first so many. With a `label_count`, it comes with its layer that classifies tokens.
    """
    with _as_unusable(name):
        with _quietly(keep_bars=verbose):
            stored, _ = transformers.PretrainedConfig.get_config_dict(name)
            config = _harmless(stored) if layers is None else _truncated(_harmless(stored), layers)
            kind, parsed, choices = _architecture(config)
            if label_count is not None:
                parsed.num_labels = label_count
                kind, choices = transformers.MODEL_FOR_TOKEN_CLASSIFICATION_MAPPING[type(parsed)], {}
            wrapper = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
            encoder, report = kind.from_pretrained(
                name, config=parsed, weights_only=True, output_loading_info=True, **choices
            )
        _require_all_weights(report)
        require(getattr(wrapper, "is_fast", False), "its tokeniser has no form that the tokenizers library runs")
        require(len(wrapper) > len(wrapper.all_special_ids), "it has no tokeniser files")
        tokenizer = read_tokenizer(wrapper.backend_tokenizer.to_str())
        _break_up_special_tokens(tokenizer)
        layout = _layout(encoder, wrapper, tokenizer, spaced)
        check_fit(encoder.float(), tokenizer, layout)
        vector_size(encoder, layout)
    return encoder, config, tokenizer, layout


def restore(contents: Contents) -> tuple[Any, Any, EncoderInput]:
    """The encoder in a model file, its tokeniser, and how its input is laid out. Nothing is downloaded."""
    tokenizer = read_tokenizer(contents.array("tokenizer", np.uint8, None).tobytes().decode())
    encoder, layout = rebuild(contents), EncoderInput(**contents.settings["layout"])
    check_fit(encoder, tokenizer, layout)
    return encoder, tokenizer, layout


def subword_table(name: str, encoder: Any, tokenizer: Any) -> VectorTable:
    """The vectors that the encoder's first layer is given."""
    rows = encoder.get_input_embeddings().weight.numpy(force=True)
    return VectorTable.of(name, pieces_of_tokenizer(json.loads(tokenizer.to_str())), rows)


def rebuild(contents: Contents) -> Any:
    """The encoder in a model file. Its size is checked against the stored weights before it is allocated."""
    config = _harmless(contents.settings["config"])
    if config["model_type"] not in transformers.CONFIG_MAPPING:
        raise ModelFileError(
            f"this model's encoder is a {config['model_type']!r:.40}, which transformers {transformers.__version__} "
            "does not have. Upgrade transformers."
        )
    weights = {
        name.removeprefix(PREFIX): torch.from_numpy(contents.array(name, array.dtype, *array.shape))
        for name, array in contents.arrays.items()
        if name.startswith(PREFIX)
    }
    with _as_damage(), _quietly():
        kind, parsed, choices = _architecture(config)
        with torch.device("meta"):
            outline = kind(parsed, **choices)
        stored = sum(weight.numel() for weight in weights.values())
        require(sum(weight.numel() for weight in outline.parameters()) <= stored, "its config outgrows its weights")
        require(
            sum(buffer.numel() for buffer in outline.buffers()) <= stored + _LARGEST_SIZE, "its config is too large"
        )
        encoder, report = kind.from_pretrained(
            None, config=parsed, state_dict=weights, output_loading_info=True, **choices
        )
    _require_all_weights(report)
    return encoder.float()


def read_tokenizer(text: str) -> Any:
    """A tokeniser from its JSON, set to treat all input as plain text and to give the same pieces each time."""
    with _as_damage():
        tokenizer = tokenizers.Tokenizer.from_str(text)
    tokenizer.no_truncation()
    tokenizer.no_padding()
    # "[SEP]" or "<pad>" in a user's text is text.
    tokenizer.encode_special_tokens = True
    if isinstance(tokenizer.model, tokenizers.models.BPE):
        tokenizer.model.dropout = None
    return tokenizer


def check_fit(encoder: Any, tokenizer: Any, layout: EncoderInput) -> None:
    """The encoder must take every id that it can be given, and a window of the full length."""
    ids = [*layout.before, *layout.after, layout.padding, layout.unknown, *tokenizer.get_vocab(False).values()]
    ids += [id for id, token in tokenizer.get_added_tokens_decoder().items() if not token.special]
    rows = len(encoder.get_input_embeddings().weight)
    require(all(type(id) is int and 0 <= id < rows for id in ids), "its tokeniser does not match its weights")
    fits = type(layout.length) is int and layout.room > 0 and layout.length <= _most_positions(encoder)
    require(fits and isinstance(layout.spaced, bool), "its window length is invalid")
    with _as_damage():
        tokenizer.encode("\U0010fffd \N{LINEAR B IDEOGRAM B100 MAN}")  # fails where nothing stands for unknown text


def vector_size(encoder: Any, layout: EncoderInput) -> int:
    """Found by trying the encoder, since configs name it in many ways."""
    ids = torch.tensor([[*layout.before, *[layout.unknown] * min(layout.room, 8), *layout.after]])
    with _as_damage(), torch.no_grad():
        vectors = encoder.eval()(input_ids=ids, attention_mask=torch.ones_like(ids))[0]
    require(vectors.shape[:2] == ids.shape, "it does not give a vector for each sub-word")
    return vectors.shape[2]


def _harmless(config: dict[str, Any]) -> dict[str, Any]:
    """A config as plain data, without the keys that can run code, and with no absurd size."""
    kept = {}
    for key, value in config.items():
        if key.startswith("_") or key in _DROPPED_KEYS or "implementation" in key:
            continue
        most = next((most for endings, most in _LIMITS.items() if key.endswith(endings)), _LARGEST_SIZE)
        for number in value if isinstance(value, list) else [value]:
            require(not isinstance(number, int) or number <= most, f"its {key} is over {most:,}")
        kept[key] = _harmless(value) if isinstance(value, dict) else value
    return kept


def _truncated(config: dict[str, Any], layers: int) -> dict[str, Any]:
    """The config of an encoder's first layers."""
    parsed = _architecture(config)[1]
    depth_key = parsed.attribute_map.get("num_hidden_layers", "num_hidden_layers")
    # Some configs also list a setting for each layer.
    lists = {key: value for key, value in config.items() if isinstance(value, list)}
    by_layer = {key: value[:layers] for key, value in lists.items() if len(value) == parsed.num_hidden_layers}
    return config | by_layer | {depth_key: layers}


def _architecture(config: dict[str, Any]) -> tuple[Any, Any, dict[str, Any]]:
    """The installed class for a config, the parsed config, and the arguments that leave out unused layers."""
    model_type, encoders = config.get("model_type", ""), modeling_auto.MODEL_FOR_TEXT_ENCODING_MAPPING_NAMES
    require(model_type, "it has no config.json with a model_type")
    known = {
        *encoders,
        *modeling_auto.MODEL_FOR_MASKED_LM_MAPPING_NAMES,
        *modeling_auto.MODEL_FOR_TOKEN_CLASSIFICATION_MAPPING_NAMES,
    }
    problem = f"{model_type!r:.40} is no text encoder that transformers has built in, and other code is never run"
    require(model_type in known - _REFUSED_TYPES, problem)
    config_class = transformers.CONFIG_MAPPING[model_type]
    require(not config_class.sub_configs, problem)
    parsed = config_class.from_dict(json.loads(json.dumps(config)))
    require(model_type in encoders or not parsed.is_encoder_decoder, problem)
    mapping = transformers.MODEL_FOR_TEXT_ENCODING_MAPPING if model_type in encoders else transformers.MODEL_MAPPING
    kind: Any = mapping[config_class]
    kind = kind[0] if isinstance(kind, tuple) else kind
    has_pooler = "add_pooling_layer" in inspect.signature(kind.__init__).parameters
    return kind, parsed, {"add_pooling_layer": False} if has_pooler else {}


def _break_up_special_tokens(tokenizer: Any) -> None:
    """A SentencePiece vocabulary lists "<pad>" and its like as ordinary pieces too, and would find them in text."""
    found = [
        f"{re.escape(token.content[0])}(?={re.escape(token.content[1:])})"
        for id, token in sorted(tokenizer.get_added_tokens_decoder().items())
        if token.special and id in tokenizer.encode(token.content, add_special_tokens=False).ids
    ]
    if found:
        steps = tokenizers.pre_tokenizers
        split = steps.Split(tokenizers.Regex("|".join(found)), "merged_with_previous")
        tokenizer.pre_tokenizer = steps.Sequence(
            [step for step in (tokenizer.pre_tokenizer, split) if step is not None]
        )


def _layout(encoder: Any, wrapper: Any, tokenizer: Any, spaced: bool) -> EncoderInput:
    sample = tokenizer.encode("a")
    text_places = np.flatnonzero([sequence is not None for sequence in sample.sequence_ids])
    stand_ins = [wrapper.unk_token_id, wrapper.mask_token_id, wrapper.eos_token_id, 0]
    return EncoderInput(
        length=int(min(wrapper.model_max_length, _most_positions(encoder))),
        before=sample.ids[: text_places[0]],
        after=sample.ids[text_places[-1] + 1 :],
        padding=wrapper.pad_token_id or 0,
        unknown=next(id for id in stand_ins if id is not None),
        spaced=spaced,
    )


def _most_positions(encoder: Any) -> int:
    positions = getattr(encoder.config, "max_position_embeddings", None) or -1
    if positions < 0:
        return _LONGEST_WINDOW
    # RoBERTa and its kin number positions from after the padding id.
    table = getattr(getattr(encoder.base_model, "embeddings", None), "position_embeddings", None)
    padding = getattr(table, "padding_idx", None)
    return min(positions - (0 if padding is None else padding + 1), _LONGEST_WINDOW)


def _require_all_weights(report: dict[str, Any]) -> None:
    missing = sorted(name for name in report["missing_keys"] if not name.startswith("pooler."))
    require(not missing, f"it lacks weights such as {missing[:1]}")


@contextmanager
def _quietly(keep_bars: bool = False) -> Iterator[None]:
    """Loading reports the unused weights of every pretraining head, and changes state that threads share."""
    logging = transformers.utils.logging
    with _LOADING:
        verbosity, hides_bars = logging.get_verbosity(), logging.is_progress_bar_enabled() and not keep_bars
        logging.set_verbosity_error()
        if hides_bars:
            logging.disable_progress_bar()
        try:
            yield
        finally:
            logging.set_verbosity(verbosity)
            if hides_bars:
                logging.enable_progress_bar()


@contextmanager
def _as_unusable(name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the three libraries raise many kinds, and Exception itself
        raise ChainfieldError(
            f"cannot use the encoder {name!r}: {_first_line(error)}. "
            "Give the name of a Hugging Face text encoder, or a folder with its config, tokeniser and weights."
        ) from None


@contextmanager
def _as_damage() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise ValueError(_first_line(error)) from None


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0].rstrip(".")
