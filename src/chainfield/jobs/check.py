"""From one labelled file to a score, a learning curve and suspect annotations, by cross-validation."""

import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from chainfield.annotation.disputes import disputed_annotations
from chainfield.annotation.folds import Deck
from chainfield.annotation.result import CheckResult, CurvePoint, FoldedScore, LabelScores, pooled, scores_by_label
from chainfield.annotation.suspects import Evidence, Suspect, ranked
from chainfield.data import formats
from chainfield.data.corpus import Data, read_labelled
from chainfield.document import Document
from chainfield.errors import ChainfieldError, InputError, counted
from chainfield.jobs.train import train_shard, training_items, training_origin
from chainfield.jobs.training_job import TrainingJob
from chainfield.models.kinds import check_choice, trains_side_by_side
from chainfield.models.options import Options
from chainfield.native.jit import Array
from chainfield.native.threads import map_ahead, thread_count
from chainfield.runtime.files import PathLike, check_writable, display_name, write_atomically
from chainfield.runtime.ledger import keeping_ledger
from chainfield.runtime.progress import Progress
from chainfield.tagger import Tagger

# The learning curve has a point for an eighth, a quarter and a half of the data.
_CURVE_DIVISORS = (8, 4, 2)
# Models are trained side by side while they hold no more tokens than this together.
_TOKENS_IN_WORK = 2_000_000


class _Trial(NamedTuple):
    """One model to train and to test. Both arrays choose among a deck's passages."""

    training: Array
    test: Array
    share: float  # of the data, in training
    is_fold: bool  # if not, it serves only the learning curve


class _Outcome(NamedTuple):
    measure: str
    scores: LabelScores
    evidence: list[Evidence]


@keeping_ledger()
def check(
    data: Data,
    *,
    folds: int = 5,
    report: PathLike | None = None,
    threads: int | None = None,
    verbose: bool = False,
    **options: Any,
) -> CheckResult:
    """Cross-validate: how good a model of this data is, whether more would pay, and which annotations look wrong.

    A document and its duplicates stay in one fold. The same data always gives the same folds.

    Args:
        data: A labelled file, a Document, a data frame, a `Dataset`, or a list. With `fields`, scans or their folders.
        folds: How many parts to cut the data into. Each is tagged by a model that learnt from the others.
        report: Where to write the result as an HTML page, with plots.
        threads: By default, one a core.
        verbose: Show progress on standard error.
        **options: Those keywords of `train` that choose the model or say how to read the data.
    """
    if unknown := options.keys() - Options().as_keywords().keys():
        raise TypeError(f"check() got an unexpected keyword argument {min(unknown)!r}")
    if not isinstance(folds, Integral) or folds < 2:
        raise ChainfieldError(f"--folds is {folds!r}. Give a whole number of 2 or more.")
    chosen, progress = Options.from_keywords(options), Progress(verbose)
    items = training_items(data, chosen)
    check_choice(chosen)
    if report == "-":
        raise ChainfieldError("--report needs a file of its own, such as check.html.")
    if report is not None:
        check_writable(report)

    files = list(dict.fromkeys(item.source if isinstance(item, Document) else display_name(item) for item in items))
    table_path = chosen.scans.fields
    if table_path is None:
        deck, table_lines = _read(items, chosen), {}
    else:
        deck, table_lines = _read_scans(items, table_path, chosen, threads, progress)
        # The scans now carry their values, so no fold reads the table again.
        chosen = replace(chosen, scans=replace(chosen.scans, fields=None))
    deck.require_enough_for(folds, ", ".join(files) or "the input")
    trials = _trials(deck, folds)
    progress.say(f"{counted(deck.text_count, 'text')}: training {len(trials)} models")
    with _warning_once():
        outcomes = _run_all(trials, deck, chosen, threads, progress)
    result = _result(files, deck, trials, outcomes)
    if table_path is not None:
        result = replace(result, suspects=[_in_table(one, table_path, table_lines) for one in result.suspects])
    if report is not None:
        from chainfield.report.check import check_html

        with write_atomically(report) as stream:
            stream.write(check_html(result).encode())
    return result


def _read_scans(
    data: Data, table_path: PathLike, options: Options, threads: int | None, progress: Progress
) -> tuple[Deck, dict[str, int]]:
    """The scans with their values, and the line of each scan's row in the table."""
    from chainfield.scans.documents import read_for_training, with_values

    table = with_values(data, table_path, options.input.encoding, options.input.format)
    scans, _ = read_for_training(table, options.scans, threads, progress)
    return Deck.of(scans, [()] * len(scans)), table.lines


def _in_table(suspect: Suspect, table_path: PathLike, lines: dict[str, int]) -> Suspect:
    """A value is mended in the table, so the suspect names its row."""
    if suspect.file not in lines:
        return suspect
    return replace(suspect, file=display_name(table_path), line=lines[suspect.file], scan=suspect.file)


def _read(items: Sequence[PathLike | Document], options: Options) -> Deck:
    choices, origin = options.input, training_origin(items, options)
    documents: list[Document] = []
    starts: list[set[int]] = []
    for number, item in enumerate(items, 1):
        if isinstance(item, Document):
            documents.append(item if item.lines is not None else replace(item, lines=np.array([number])))
            starts.append(set())
            continue
        format = formats.format_of(item, choices.format, choices.encoding, choices.text)
        for document in read_labelled([item], choices.format, choices.encoding, origin):
            documents.append(replace(document, original=None))
            starts.append(formats.document_starts(document, format, origin.request(format, choices.encoding)))
    return Deck.of(documents, starts)


def _trials(deck: Deck, folds: int) -> list[_Trial]:
    """The folds, and then the smaller models of the learning curve."""
    trials = [_Trial(~deck.hand(fold, folds), deck.hand(fold, folds), 1 - 1 / folds, True) for fold in range(folds)]
    for divisor in reversed(_CURVE_DIVISORS):
        if 1 / divisor < 1 - 1 / folds and deck.annotated_group_count >= divisor:
            # Each learns from a part of one half, and is tested on the other half. So every point scores all texts.
            trials += [_Trial(deck.hand(half, divisor), ~deck.hand(half, 2), 1 / divisor, False) for half in (0, 1)]
    return trials


def _run_all(
    trials: list[_Trial], deck: Deck, options: Options, threads: int | None, progress: Progress
) -> list[_Outcome | None]:
    """Small models gain little from several threads each, so several are trained at once."""
    total_threads, at_once = thread_count(threads), 1
    if trains_side_by_side(options):
        at_once = max(1, min(total_threads, len(trials), _TOKENS_IN_WORK // (deck.token_count + 1)))
    job = TrainingJob(options, threads=total_threads // at_once)
    outcomes = []
    for trial, outcome in zip(trials, map_ahead(lambda one: _run(one, deck, job), trials, at_once), strict=True):
        outcomes.append(outcome)
        if outcome is not None and trial.is_fold:
            progress.say(f"fold {len(outcomes)}: {outcome.measure} {pooled(outcome.scores.values()).f1:.2%}")
    return outcomes


def _run(trial: _Trial, deck: Deck, job: TrainingJob) -> _Outcome | None:
    """None where a small part of the data is too little to train on. Any other fault also shows in the folds."""
    try:
        tagger = train_shard(deck.documents(trial.training), replace(job))
        assert tagger is not None
        held_out = deck.documents(trial.test)
        evaluation = tagger.evaluate(held_out, threads=job.threads, trade_off=False)
    except InputError:
        if trial.is_fold:
            raise
        return None
    evidence = list(_disputes(tagger, held_out)) if trial.is_fold else []
    return _Outcome(evaluation.headline[0], evaluation.by_label, evidence)


def _disputes(tagger: Tagger, held_out: list[Document]) -> Iterator[Evidence]:
    if not tagger.fields:
        return disputed_annotations(tagger, held_out)
    # Imported here, so that checking text does not wait for the readers of scans to load.
    from chainfield.annotation.values import disputed_values

    return disputed_values(tagger, held_out)


def _result(files: list[str], deck: Deck, trials: list[_Trial], outcomes: list[_Outcome | None]) -> CheckResult:
    by_share: dict[float, list[_Outcome]] = {}
    for trial, outcome in zip(trials, outcomes, strict=True):
        if outcome is not None:
            by_share.setdefault(trial.share, []).append(outcome)
    totals = {share: FoldedScore.of(pooled(one.scores.values()) for one in some) for share, some in by_share.items()}
    folds = by_share[trials[0].share]
    labels = scores_by_label([fold.scores for fold in folds])
    return CheckResult(
        files,
        deck.text_count,
        deck.duplicate_count,
        folds[0].measure,
        totals[trials[0].share],
        labels,
        sorted(CurvePoint(share, score.total.f1) for share, score in totals.items() if len(by_share[share]) > 1),
        ranked(
            (one for fold in folds for one in fold.evidence), {name: one.total.gold for name, one in labels.items()}
        ),
    )


@contextmanager
def _warning_once() -> Iterator[None]:
    """Every model would give the same warnings, each with the counts of its own part of the data."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        yield
    firsts: dict[str, warnings.WarningMessage] = {}
    for warning in caught:
        firsts.setdefault(re.sub(r"[\d,]+", "", str(warning.message))[:40], warning)
    for warning in firsts.values():
        warnings.warn(f"in one fold's data: {warning.message}", warning.category, stacklevel=5)
