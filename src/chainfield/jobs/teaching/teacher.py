"""A teacher, with the text that it is to label. It is a Chainfield model, or a Hugging Face token classifier."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from chainfield.data.alignment import RAW_SCHEME, as_tagged_tokens
from chainfield.data.corpus import Origin, read_labelled
from chainfield.data.summary import TextSummary
from chainfield.data.tag_summary import TagSummary
from chainfield.data.tokenize import Tokenizer
from chainfield.document import WORD, Document, in_batches
from chainfield.errors import EmptyInputError
from chainfield.features.vectors.table import VectorTable, letters_by_script
from chainfield.jobs.tag import read_to_tag
from chainfield.jobs.teaching.cache import CachedModel
from chainfield.jobs.teaching.texts import as_ready_tokens, passages
from chainfield.jobs.training_job import TrainingJob
from chainfield.labels import LabelSet
from chainfield.runtime.files import PathLike, display_name
from chainfield.runtime.hub import located
from chainfield.runtime.progress import Progress
from chainfield.tagger import Tagger, load

# The tokens of one file in the cache. An encoder needs a few seconds for them.
_BATCH_TOKENS = 4096


@dataclass(frozen=True, eq=False)
class Teacher:
    """A tagger, and this rank's share of the data in its tokens."""

    tagger: Tagger
    table: VectorTable | None  # its table of sub-words
    texts: list[list[Document]]  # the passages of each unlabelled file
    gold: list[Document]

    @classmethod
    def prepare(
        cls,
        given: Tagger | PathLike,
        raw: Sequence[PathLike | Document],
        gold: Sequence[PathLike | Document],
        job: TrainingJob,
    ) -> Self:
        """Read and check everything, so that nothing is refused after the long work of labelling."""
        if not isinstance(given, Tagger) and os.path.isfile(given := located(given)):
            given = load(given)
        tagger = given if isinstance(given, Tagger) else token_classifier(os.fspath(given), job.progress())
        files = [_read(tagger, item, job) for item in raw]
        labelled = list(read_labelled(gold, None, job.options.input.encoding, tagger.origin))
        if not isinstance(given, Tagger):
            files = list(map(as_ready_tokens, files))
            tagger = replace(tagger, tokenizer=_tokenizer_for(labelled, [one for file in files for one in file], job))

        texts = [list(passages([_as_read(tagger, tagger.tokenized(one)) for one in file])) for file in files]
        if not any(document.layout for document in labelled):
            tagged = as_tagged_tokens(labelled, tagger.tokenizer, keeps_nested=True)
            labelled = [_as_read(tagger, document) for document in tagged]
        teacher = cls(tagger, tagger.model.vector_table(), texts, labelled)
        if teacher.table is not None:
            teacher.check_script(teacher.table, job)
        return teacher

    def check_script(self, table: VectorTable, job: TrainingJob) -> None:
        """Refuse a table that does not know the script of the unlabelled text."""
        table.check_script(job.ranks.gather(letters_by_script([passage for file in self.texts for passage in file])))

    def label(self, texts: list[list[Document]], cache: CachedModel, job: TrainingJob) -> list[Document]:
        """The passages of some files, tagged."""
        tagger, batches = replace(self.tagger, model=cache), batches_of(texts)
        is_done = [cache.has(list(map(tagger.tokenizer.for_model, batch))) for batch in batches]
        sizes, progress = [sum(map(len, batch)) for batch in batches], job.progress()
        if done := sum(size for size, is_cached in zip(sizes, is_done, strict=True) if is_cached):
            progress.say(f"resuming: {done:,} of {sum(sizes):,} tokens are labelled already")
        tagged: list[Document] = []
        with progress.counting("labelling", sum(sizes) - done) as advance:
            for batch, size, is_cached in zip(batches, sizes, is_done, strict=True):
                tagged += tagger.tag_all(batch, threads=job.threads)
                advance(0 if is_cached else size)
        return tagged


def batches_of(texts: list[list[Document]]) -> list[list[Document]]:
    """A batch never spans two files, so any number of ranks makes the same batches."""
    return [batch for file in texts for batch in in_batches(file, _BATCH_TOKENS)]


def token_classifier(name: str, progress: Progress) -> Tagger:
    """A Hugging Face token-classification model as a tagger, which can tag but not be saved."""
    # Imported here, so that a linear teacher needs no PyTorch.
    from chainfield.models.neural.classifier import ClassifierHead, TokenClassifier, read_labels

    names = read_labels(name)
    progress.say(f"loading {name}")
    model = TokenClassifier.fetch(name, len(names), progress.verbose)
    scheme = RAW_SCHEME if TagSummary(dict.fromkeys(names, 1)).scheme() else None
    head = ClassifierHead(LabelSet(tuple(names), scheme))
    return Tagger("transformer", model, (head,), Tokenizer(), Origin(tags=tuple(names), raw_text=scheme is not None))


def _tokenizer_for(gold: list[Document], raw: list[Document], job: TrainingJob) -> Tokenizer:
    """A token classifier comes with no way to cut text into words. The gold data shows one, or else the text does."""
    documents = gold if any(job.ranks.gather(bool(gold))) else raw
    return job.ranks.merged(TextSummary.of(documents)).tokenizer(None, Document.from_text(""))


def _read(tagger: Tagger, item: PathLike | Document, job: TrainingJob) -> list[Document]:
    choices = job.options.input
    given = (
        [item]
        if isinstance(item, Document)
        else read_to_tag(tagger, item, choices.format, choices.encoding, choices.text)
    )
    documents = [replace(document.without_annotation(), original=None) for document in given]
    if all(document.is_blank for document in documents):
        name = item.source if isinstance(item, Document) else display_name(item)
        raise EmptyInputError.at(name, None, "there is no text in it. Give text for the teacher to label.")
    return documents


def _as_read(tagger: Tagger, document: Document) -> Document:
    """A tokenised document with only the columns that the teacher reads, which are all that its student may need."""
    if document.attributes is not None or not len(document):
        return document
    tagger.origin.check_columns(document, tagger.model.columns)
    return replace(document, columns={name: document.columns[name] for name in (WORD, *tagger.model.columns)})
