"""The one training loop: AdamW with warm-up and linear decay, which keeps the epoch that scores best on dev."""

import math
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral, Real

import numpy as np
import torch
from tqdm import tqdm

from chainfield.document import Document, joined_labels
from chainfield.errors import ChainfieldError, LimitError
from chainfield.labels import LabelSet
from chainfield.limits import check_memory
from chainfield.native.jit import Array
from chainfield.options import Options
from chainfield.progress import DevScore, Progress
from chainfield.torch.neural import data
from chainfield.torch.neural.model import NeuralModel, Scorer
from chainfield.torch.neural.network import Network
from chainfield.torch.neural.runtime import choose_device, limited_threads, seeded
from chainfield.torch.neural.tokens import Tokens, passes, shuffled_batches

LOOP_OPTIONS = frozenset({"crf", "epochs", "batch_size", "learning_rate", "device"})
_WARM_UP_SHARE = 0.1
_WEIGHT_DECAY = 0.01
# By default, little data gets more epochs: enough for this many steps, if the most epochs allow.
_FEWEST_STEPS, _MOST_EPOCHS = 300, 100
# Training stops when neither so many epochs nor so many steps have brought a better dev score.
_PATIENCE_EPOCHS, _PATIENCE_STEPS = 5, 100
_SECONDS_BETWEEN_REPORTS = 60


@dataclass(frozen=True)
class Recipe:
    """A kind of network's defaults."""

    epochs: int
    batch_size: int
    learning_rate: float
    pretrained: str | None = None  # the prefix of the scorer's weights that begin trained
    fresh_rate: float = 0.0  # the least learning rate of all other weights


def train_network(
    build: Callable[[Document], Scorer],
    recipe: Recipe,
    documents: Sequence[Document],
    labels: LabelSet,
    options: Options,
    progress: Progress,
) -> NeuralModel:
    """Train the scorer that `build` makes for the training sentences."""
    _check(options)
    device, random = choose_device(options.device), np.random.default_rng(options.seed)
    corpus, dev_score = data.training_corpus(documents), progress.dev_score
    if dev_score is None:
        corpus, held_out = data.hold_out(corpus, random)
        if held_out is not None:
            dev_score = partial(data.score, corpus=held_out, labels=labels)
            progress.say(f"{len(held_out.sentence_bounds) - 1:,} sentences are held out as dev data")
    gold = labels.encode(joined_labels([corpus]), corpus.sentence_bounds)
    with seeded(int(options.seed), device), limited_threads(options.threads), torch.enable_grad():
        scorer = build(corpus)
        # Starting from each label's share saves the steps that would only learn that most tokens are outside spans.
        scorer.output.bias.data = torch.tensor(
            np.log((np.bincount(gold, minlength=len(labels)) + 1) / len(gold))
        ).float()
        tokens = scorer.encode(corpus)
        tokens = replace(tokens, bounds=data.run_bounds(tokens.bounds, scorer.sizes(tokens), gold, labels))
        network = Network(scorer, labels, options.crf)
        try:
            recipe = _chosen(recipe, options, len(tokens.lengths))
            _optimise(network.to(device, torch.float32), tokens, gold, recipe, random, dev_score, progress)
        except torch.OutOfMemoryError:
            raise LimitError(
                f"the device {device} ran out of memory. Lower --batch-size, or train with --device cpu."
            ) from None
    return network.model()


def _check(options: Options) -> None:
    for flag, value in {"--epochs": options.epochs, "--batch-size": options.batch_size}.items():
        if value is not None and not (isinstance(value, Integral) and value > 0):
            raise ChainfieldError(f"{flag} is {value!r}. Give a whole number, 1 or more.")
    rate = options.learning_rate
    if rate is not None and not (isinstance(rate, Real) and 0 < rate <= 1):
        raise ChainfieldError(f"--learning-rate is {rate!r}. Give a number above 0 and at most 1, such as 0.001.")
    if not (isinstance(options.seed, Integral) and 0 <= options.seed < 2**64):
        raise ChainfieldError(f"--seed is {options.seed!r}. Give a whole number from 0 to 2**64 - 1.")


def _chosen(recipe: Recipe, options: Options, sentence_count: int) -> Recipe:
    batch_size = options.batch_size or recipe.batch_size
    enough = min(math.ceil(_FEWEST_STEPS / math.ceil(sentence_count / batch_size)), _MOST_EPOCHS)
    epochs, rate = options.epochs or max(recipe.epochs, enough), options.learning_rate or recipe.learning_rate
    return replace(recipe, epochs=epochs, batch_size=batch_size, learning_rate=rate)


def _optimise(
    network: Network,
    tokens: Tokens,
    gold: Array,
    recipe: Recipe,
    random: np.random.Generator,
    dev_score: DevScore | None,
    progress: Progress,
) -> None:
    sizes = np.add.reduceat(network.scorer.sizes(tokens), tokens.bounds[:-1])
    steps = math.ceil(len(sizes) / recipe.batch_size)
    trained = {name: weight for name, weight in network.named_parameters() if weight.requires_grad}
    count, device = sum(weight.numel() for weight in trained.values()), network.scorer.output.weight.device
    # A weight, its gradient, Adam's two moments, and the best epoch's copy.
    check_memory(20 * count, "training this network", "Choose a smaller one, or --freeze its encoder.")
    progress.say(f"{count:,} weights to train on {device}; at most {recipe.epochs} epochs of {steps:,} steps")
    optimiser, schedule = _optimiser(trained, recipe, steps * recipe.epochs, device)
    patience = max(_PATIENCE_EPOCHS, math.ceil(_PATIENCE_STEPS / steps), recipe.epochs // 2)
    best, best_weights, kept, improved, started = -math.inf, {}, 0, 0, time.perf_counter()
    for epoch in range(1, recipe.epochs + 1):
        network.train()
        total = 0.0
        for batch in _shown(shuffled_batches(sizes, recipe.batch_size, random), f"epoch {epoch:>3}", progress):
            for sentences in passes(batch, sizes):
                part, rows = tokens.take(sentences)
                loss = network(part, gold[rows])
                # One divisor for all batches, or a token of a short sentence would count for more.
                (loss * (steps / len(gold))).backward()
                total += loss.item()
            if not math.isfinite(total + torch.nn.utils.clip_grad_norm_(trained.values(), 1.0).item()):
                raise ChainfieldError(f"training diverged in epoch {epoch}. Lower --learning-rate.")
            optimiser.step()
            schedule.step()
            optimiser.zero_grad()
        line = f"epoch {epoch:>3}  loss {total / len(gold):.4f}"
        if dev_score is not None:
            measure, value = dev_score(network.model().with_threads(torch.get_num_threads()))
            line += f"  dev {measure} {value:.2%}"
            # A score of 0 means that learning has not begun, not that it is over.
            improved = epoch if value > best or value == 0 else improved
            if value >= best:
                best, kept = value, epoch
                best_weights = {name: weight.detach().to("cpu", copy=True) for name, weight in trained.items()}
        progress.say(f"{line}  {time.perf_counter() - started:.1f} s")
        if dev_score is not None and epoch - improved >= patience:
            break
    if dev_score is not None:
        network.load_state_dict(best_weights, strict=False)
        progress.say(f"kept epoch {kept}: dev {measure} {best:.2%}")


def _optimiser(
    trained: dict[str, torch.nn.Parameter], recipe: Recipe, steps: int, device: torch.device
) -> tuple[torch.optim.Optimizer, torch.optim.lr_scheduler.LRScheduler]:
    groups: dict[tuple[float, float], list[torch.nn.Parameter]] = {}
    for name, weight in trained.items():
        is_pretrained = recipe.pretrained is not None and name.startswith(f"scorer.{recipe.pretrained}")
        rate = recipe.learning_rate if is_pretrained else max(recipe.learning_rate, recipe.fresh_rate)
        groups.setdefault((rate, _WEIGHT_DECAY if weight.ndim > 1 else 0.0), []).append(weight)
    optimiser = torch.optim.AdamW(
        [{"params": weights, "lr": rate, "weight_decay": decay} for (rate, decay), weights in groups.items()],
        fused=device.type in ("cpu", "cuda"),
    )
    warm_up = math.ceil(_WARM_UP_SHARE * steps)
    return optimiser, torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min((step + 1) / warm_up, (steps - step) / (steps - warm_up + 1))
    )


def _shown(batches: list[Array], title: str, progress: Progress) -> Iterator[Array]:
    """The batches, with a bar in a terminal, and a line each minute in a log."""
    if progress.verbose and sys.stderr.isatty():
        yield from tqdm(batches, title, leave=False, unit="step")
        return
    reported = time.perf_counter()
    for step, batch in enumerate(batches):
        if time.perf_counter() - reported > _SECONDS_BETWEEN_REPORTS:
            progress.say(f"{title}  step {step:,} of {len(batches):,}")
            reported = time.perf_counter()
        yield batch
