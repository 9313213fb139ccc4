import random
import string

import pytest

from chainfield import Document

NAMES = ["Anna", "Boris", "Clara Dunn", "Emil van Roy"]
CITIES = ["Oslo", "New York", "Lima", "San Luis Obispo"]
FRAMES = ["{PER} flew to {LOC} .", "we met {PER} today", "{LOC} is far", "in {LOC} , {PER} sang", "nothing happened"]


@pytest.fixture(autouse=True)
def cudnn_in_full_float32(monkeypatch):
    """By default cuDNN rounds to TF32, which would hide a small dependence on the batch."""
    monkeypatch.setattr(pytest.importorskip("torch").backends.cudnn, "allow_tf32", False)


@pytest.fixture(scope="session")
def travel():
    """Makes a small corpus with spans of two types."""

    def make(count, seed=0):
        rng, sentences, tags = random.Random(seed), [], []
        for _ in range(count):
            pairs = []
            for slot in rng.choice(FRAMES).split():
                if slot[0] != "{":
                    pairs.append((slot, "O"))
                    continue
                words = rng.choice(NAMES if slot == "{PER}" else CITIES).split()
                pairs += [(word, f"{'I' if position else 'B'}-{slot[1:4]}") for position, word in enumerate(words)]
            sentences.append([word for word, _ in pairs])
            tags.append([tag for _, tag in pairs])
        return Document.from_sentences(sentences, tags)

    return make


@pytest.fixture(scope="session")
def make_encoder(tmp_path_factory):
    """Makes the folder of a tiny untrained encoder, with the kind of tokeniser that its family has."""
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors

    special = ["<s>", "<pad>", "</s>", "<unk>"]
    words = sorted({word for text in NAMES + CITIES + FRAMES for word in text.split() if len(word) < 5} - {".", ","})
    letters = [*string.ascii_letters, ".", ","]
    sizes = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 32}

    def numbered(pieces):
        return {piece: number for number, piece in enumerate(special + pieces)}

    def make(family, **changes):
        if family in ("roberta", "gpt2"):
            tokenizer = Tokenizer(models.BPE(numbered(sorted(pre_tokenizers.ByteLevel.alphabet())), []))
            tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
        elif family in ("xlm-roberta", "t5"):
            pieces = special + ["▁", *letters, *"</>"] + [f"▁{word}" for word in words]
            tokenizer = Tokenizer(models.Unigram([(piece, -1.0) for piece in pieces], 3))
            tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
        else:
            pieces = numbered(words + letters + [f"##{letter}" for letter in letters])
            tokenizer = Tokenizer(models.WordPiece(pieces, unk_token="<unk>"))
            tokenizer.normalizer = normalizers.BertNormalizer(lowercase=False)
            tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
        if family != "gpt2":
            around = "$A </s>" if family == "t5" else "<s> $A </s>"
            tokenizer.post_processor = processors.TemplateProcessing(around, special_tokens=[("<s>", 0), ("</s>", 2)])
        tokenizer.enable_truncation(4)  # as some published tokenisers have
        own = {
            "t5": {"d_model": 16, "d_kv": 8, "d_ff": 32, "num_layers": 1, "num_heads": 2},
            "distilbert": {"dim": 16, "n_layers": 1, "n_heads": 2, "hidden_dim": 32, "max_position_embeddings": 32},
        }.get(family, {**sizes, "max_position_embeddings": 32}) | changes
        config = transformers.AutoConfig.for_model(family, vocab_size=tokenizer.get_vocab_size(), pad_token_id=1, **own)
        folder = tmp_path_factory.mktemp(family)
        with torch.random.fork_rng():
            torch.manual_seed(0)
            transformers.AutoModel.from_config(config).save_pretrained(folder)
        names = dict(zip(["bos_token", "pad_token", "eos_token", "unk_token"], special, strict=True))
        transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer, **names).save_pretrained(folder)
        return str(folder)

    return make


@pytest.fixture(scope="session")
def encoder(make_encoder):
    return make_encoder("bert")
