"""The one training loop: AdamW (Loshchilov and Hutter, 2019) with warm-up and linear decay.

It keeps the epoch that scores best on the dev data.
"""

import math
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral, Real

import numpy as np
import torch
from tqdm import tqdm

from chainfield.document import Document, joined_labels
from chainfield.errors import ChainfieldError, LimitError
from chainfield.labels import LabelSet
from chainfield.models.neural import data
from chainfield.models.neural.gradient import Gradient
from chainfield.models.neural.model import NeuralModel, Scorer
from chainfield.models.neural.network import Network
from chainfield.models.neural.runtime import choose_device, limited_threads, reseed, seeded
from chainfield.models.neural.state import TrainingState
from chainfield.models.neural.tokens import Tokens, shuffled_batches
from chainfield.models.options import NetworkOptions
from chainfield.models.run import Run, TrainingSet
from chainfield.native.jit import Array
from chainfield.runtime.distributed import Ranks
from chainfield.runtime.limits import check_memory
from chainfield.runtime.progress import DevScore, Progress

_WARM_UP_SHARE = 0.1
_WEIGHT_DECAY = 0.01
# By default, little data gets more epochs: enough for this many steps, if the most epochs allow.
_FEWEST_STEPS, _MOST_EPOCHS = 300, 100
# Training stops when neither so many epochs nor so many steps have brought a better dev score.
_PATIENCE_EPOCHS, _PATIENCE_STEPS = 5, 100
_SECONDS_BETWEEN_REPORTS = 60


@dataclass(frozen=True)
class Schedule:
    """A kind of network's defaults."""

    epochs: int
    batch_size: int
    learning_rate: float
    pretrained: str | None = None  # the prefix of the scorer's weights that begin trained
    fresh_rate: float = 0.0  # the least learning rate of all other weights


def train_network(
    build: Callable[[Document], Scorer], schedule: Schedule, training: TrainingSet, options: NetworkOptions, run: Run
) -> NeuralModel:
    """Train the scorer that `build` makes for the training sentences."""
    _check(options)
    documents, labels, progress = training.documents, training.labels, run.progress
    device, random = choose_device(options.device), np.random.default_rng(options.seed or 0)
    if device.type == "cuda" and run.ranks.size > 1:
        torch.cuda.set_device(device)  # or every rank would also take memory on the first GPU
    corpus, dev_score = _with_dev(data.training_corpus(documents), labels, random, run.ranks, progress)
    gold = labels.encode(joined_labels([corpus]), corpus.sentence_bounds)
    counts = run.ranks.sum(np.bincount(gold, minlength=len(labels)).astype(np.int64))
    with seeded(int(options.seed or 0), device), limited_threads(run.threads), torch.enable_grad():
        scorer = build(corpus)
        if len(set(run.ranks.gather(scorer.pretrained_checksum))) > 1:
            raise ChainfieldError("the machines' copies of the encoder differ. Give each the same files.")
        # Starting from each label's share saves the steps that would only learn that most tokens are outside spans.
        scorer.output.bias.data = torch.tensor(np.log((counts + 1) / counts.sum())).float()
        tokens = scorer.encode(corpus)
        tokens = replace(tokens, bounds=data.run_bounds(tokens.bounds, scorer.sizes(tokens), gold, labels))
        network = Network(scorer, labels, options.crf)
        try:
            _optimise(network.to(device, torch.float32), tokens, gold, schedule, random, dev_score, options, run)
        except torch.OutOfMemoryError:
            raise LimitError(
                f"the device {device} ran out of memory. Lower --batch-size, or train with --device cpu."
            ) from None
    return network.model().placed(device)


def _with_dev(
    corpus: Document, labels: LabelSet, random: np.random.Generator, ranks: Ranks, progress: Progress
) -> tuple[Document, DevScore | None]:
    """The sentences to train on, and a dev score that every rank asks for and that is the same on each."""
    given = progress.dev_score
    if ranks.gather(given is not None)[0]:
        return corpus, lambda model: ranks.gather(given(model) if given and ranks.leads else None)[0]
    corpus, held_out = data.hold_out(corpus, random, ranks)
    count = sum(ranks.gather(0 if held_out is None else len(held_out.sentence_bounds) - 1))
    if not count:
        return corpus, None
    progress.say(f"{count:,} sentences are held out as dev data")
    return corpus, partial(data.score, corpus=held_out, labels=labels, ranks=ranks)


def _check(options: NetworkOptions) -> None:
    for flag, value in {"--epochs": options.epochs, "--batch-size": options.batch_size}.items():
        if value is not None and not (isinstance(value, Integral) and value > 0):
            raise ChainfieldError(f"{flag} is {value!r}. Give a whole number, 1 or more.")
    rate = options.learning_rate
    if rate is not None and not (isinstance(rate, Real) and 0 < rate <= 1):
        raise ChainfieldError(f"--learning-rate is {rate!r}. Give a number above 0 and at most 1, such as 0.001.")
    if options.seed is not None and not (isinstance(options.seed, Integral) and 0 <= options.seed < 2**64):
        raise ChainfieldError(f"--seed is {options.seed!r}. Give a whole number from 0 to 2**64 - 1.")


def _chosen(schedule: Schedule, options: NetworkOptions, sentence_count: int) -> Schedule:
    batch_size = options.batch_size or schedule.batch_size
    enough = min(math.ceil(_FEWEST_STEPS / math.ceil(sentence_count / batch_size)), _MOST_EPOCHS)
    epochs, rate = options.epochs or max(schedule.epochs, enough), options.learning_rate or schedule.learning_rate
    return replace(schedule, epochs=epochs, batch_size=batch_size, learning_rate=rate)


def _optimise(
    network: Network,
    tokens: Tokens,
    gold: Array,
    schedule: Schedule,
    random: np.random.Generator,
    dev_score: DevScore | None,
    options: NetworkOptions,
    run: Run,
) -> None:
    progress = run.progress
    ranks, started = run.ranks, time.perf_counter()
    sentence_count, token_count = ranks.sum(np.array([len(tokens.lengths), len(gold)], np.int64)).tolist()
    schedule = _chosen(schedule, options, sentence_count)
    steps, gradient = math.ceil(sentence_count / schedule.batch_size), Gradient(network.train(), tokens, gold, ranks)
    trained = {name: weight for name, weight in network.named_parameters() if weight.requires_grad}
    count, device = sum(weight.numel() for weight in trained.values()), network.scorer.output.weight.device
    # A weight, its gradient, Adam's two moments, and the best epoch's copy.
    check_memory(20 * count, "training this network", "Choose a smaller one, or give --encoder to the CRF.")
    progress.say(f"{count:,} weights to train on {device}; at most {schedule.epochs} epochs of {steps:,} steps")
    state = TrainingState(trained, _optimiser(trained, schedule, device), network.scorer.pretrained_checksum)
    state.resume(run.checkpoint, ranks)
    position, patience = state.position, max(_PATIENCE_EPOCHS, math.ceil(_PATIENCE_STEPS / steps), schedule.epochs // 2)
    if position.steps:
        progress.say(f"resuming from the checkpoint, after step {position.steps:,}")
    for epoch in range(1, schedule.epochs + 1):
        # A resumed run draws the batches of past epochs too, to come to the same later ones.
        batches = shuffled_batches(gradient.sizes, schedule.batch_size, sentence_count, random)
        if position.steps >= epoch * steps:
            continue
        network.train()
        for batch in _shown(batches[position.steps % steps :], f"epoch {epoch:>3}", progress):
            if not ranks.leads:
                # Only the leader's generator is in the checkpoint.
                reseed((int(options.seed or 0) + ranks.rank + ranks.size * position.steps) % 2**64, device)
            elif run.checkpoint is not None and position.steps:
                run.checkpoint.save_if_due(state.contents)
            # One divisor for all batches, or a token of a short sentence would count for more.
            position.loss += gradient.add(batch, steps / token_count)
            if not math.isfinite(position.loss + torch.nn.utils.clip_grad_norm_(trained.values(), 1.0).item()):
                raise ChainfieldError(f"training diverged in epoch {epoch}. Lower --learning-rate.")
            _step(state.optimiser, position.steps, steps * schedule.epochs)
            position.steps += 1
        line, position.loss = f"epoch {epoch:>3}  loss {position.loss / token_count:.4f}", 0.0
        if dev_score is not None:
            measure, value = dev_score(network.model().with_threads(torch.get_num_threads()))
            state.note_score(epoch, measure, value)
            line += f"  dev {measure} {value:.2%}"
        progress.say(f"{line}  {time.perf_counter() - started:.1f} s")
        if dev_score is not None and epoch - position.improved >= patience:
            break
    if position.kept:
        network.load_state_dict(state.best_weights, strict=False)
        progress.say(f"kept epoch {position.kept}: dev {position.measure} {position.best:.2%}")


def _optimiser(
    trained: dict[str, torch.nn.Parameter], schedule: Schedule, device: torch.device
) -> torch.optim.Optimizer:
    groups: dict[tuple[float, float], list[torch.nn.Parameter]] = {}
    for name, weight in trained.items():
        is_pretrained = schedule.pretrained is not None and name.startswith(f"scorer.{schedule.pretrained}")
        rate = schedule.learning_rate if is_pretrained else max(schedule.learning_rate, schedule.fresh_rate)
        groups.setdefault((rate, _WEIGHT_DECAY if weight.ndim > 1 else 0.0), []).append(weight)
    return torch.optim.AdamW(
        [{"params": weights, "peak_lr": rate, "weight_decay": decay} for (rate, decay), weights in groups.items()],
        fused=device.type in ("cpu", "cuda"),
    )


def _step(optimiser: torch.optim.Optimizer, done: int, steps: int) -> None:
    warm_up = math.ceil(_WARM_UP_SHARE * steps)
    for group in optimiser.param_groups:
        group["lr"] = group["peak_lr"] * min((done + 1) / warm_up, (steps - done) / (steps - warm_up + 1))
    optimiser.step()
    optimiser.zero_grad()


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
