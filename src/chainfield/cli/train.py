"""`chainfield train`."""

import os
from typing import Any

import click

from chainfield.cli.shared import (
    encoding_option,
    fields_option,
    format_option,
    label_option,
    lang_option,
    ocr_option,
    reading_order_option,
    tag_names_option,
    text_option,
    threads_option,
    unit_option,
)


@click.command("train")
@click.argument("files", nargs=-1, metavar="FILE...")
@click.option("-o", "--output", required=True, metavar="MODEL", help="The model file to write.")
@click.option("--dev", metavar="FILE", help="Labelled text to score on while training.")
@format_option
@label_option
@text_option
@tag_names_option
@unit_option
@click.option(
    "--sentences",
    type=click.Choice(["auto", "lines", "none"]),
    default="auto",
    help="Where to cut raw text into chains. By default, at the ends of sentences that no span runs over.",
)
@click.option("--model", default="crf", metavar="KIND", help="crf, memm, hmm, window, bilstm or transformer.")
@click.option(
    "--lexicon", multiple=True, metavar="FILE", help="A list of words, phrases or /regexes/. May be repeated."
)
@click.option("--rules", metavar="FILE", help="Phrases and /regexes/ that always get their label. Needs no other data.")
@click.option("--template", metavar="FILE", help="A CRF++ template, in place of the default features.")
@click.option("--all-possible-states", is_flag=True, help="A weight for every feature and label, as in CRF++.")
@click.option("--c1", type=float, metavar="X", help="The L1 penalty. More gives a smaller model.")
@click.option("--c2", type=float, metavar="X", help="The L2 penalty.")
@click.option("--max-iterations", type=int, metavar="N", help="Stop after this many iterations.")
@click.option("--vectors", metavar="ENCODER", help="Add an encoder's sub-word table, or a file of word vectors. Fast.")
@click.option("--encoder", metavar="ENCODER", help="Add a Hugging Face encoder's states; or fine-tune it. Slow.")
@click.option("--layers", type=int, metavar="N", help="How many of the encoder's layers to use.")
@click.option("--from", "from_", metavar="MODEL", help="Start from this tagger, and keep what it knows.")
@fields_option
@click.option("--not-found", metavar="FILE", help="List the values not found in their scans, and the text read.")
@reading_order_option
@ocr_option
@lang_option
@click.option("--window", type=int, metavar="N", help="The window model's width in tokens: 5 by default.")
@click.option("--freeze", is_flag=True, help="With --model transformer, the same as --encoder alone.")
@click.option("--crf/--no-crf", default=True, help="Put a CRF on a network (the default), or a plain softmax.")
@click.option("--epochs", type=int, metavar="N", help="A network's most passes over the data.")
@click.option("--batch-size", type=int, metavar="N", help="Sentences in each step of a network's training.")
@click.option("--learning-rate", type=float, metavar="X", help="A network's learning rate.")
@click.option("--device", metavar="D", help="Where a network trains. By default a GPU, if there is one.")
@click.option("--seed", type=int, metavar="N", help="The seed of a network's training: 0 by default.")
@click.option(
    "--checkpoint-every",
    type=click.FloatRange(0),
    metavar="SECONDS",
    help="How often to save MODEL.checkpoint, from which the same command goes on. By default, each minute.",
)
@threads_option
@encoding_option
@click.option("-q", "--quiet", is_flag=True, help="Show no progress.")
def command(files: tuple[str, ...], output: str, quiet: bool, **choices: Any) -> None:
    """Train a tagger on labelled text, or on scans and a table of their values."""
    from chainfield.jobs.train import train_to_file
    from chainfield.jobs.training_job import TrainingJob
    from chainfield.models.options import Options

    if not files and choices["rules"] is None:
        raise click.UsageError("Missing argument 'FILE...'.")
    job = TrainingJob(Options.from_keywords(choices), choices["dev"], choices["threads"], verbose=not quiet)
    if choices["checkpoint_every"] is not None:
        job.checkpoint_every = choices["checkpoint_every"]
    if train_to_file(files, output, job) and not quiet:
        click.echo(f"saved {output} ({os.path.getsize(output) / 1e6:.2f} MB)", err=True)
