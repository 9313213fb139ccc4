"""`chainfield distill`."""

import os
from typing import Any

import click

from chainfield.cli.shared import encoding_option, format_option, text_option, threads_option


@click.command("distill")
@click.argument("teacher")
@click.argument("raw", nargs=-1, required=True, metavar="RAW...")
@click.option("-o", "--output", required=True, metavar="MODEL", help="The model file to write.")
@click.option("--gold", multiple=True, metavar="FILE", help="Labelled text to learn from as well. May be repeated.")
@click.option("--vectors", metavar="ENCODER", help="The student's table, as in train. By default, the teacher's.")
@click.option("--no-vectors", is_flag=True, help="Give the student no table, for a smaller file.")
@click.option("--cache", metavar="FOLDER", help="Keep the teacher's scores there, for later runs too.")
@format_option
@text_option
@click.option("--c1", type=float, metavar="X", help="The L1 penalty. More gives a smaller model.")
@click.option("--c2", type=float, metavar="X", help="The L2 penalty.")
@click.option("--max-iterations", type=int, metavar="N", help="Stop after this many iterations.")
@threads_option
@encoding_option
@click.option("-q", "--quiet", is_flag=True, help="Show no progress.")
def command(teacher: str, raw: tuple[str, ...], output: str, no_vectors: bool, quiet: bool, **choices: Any) -> None:
    """Train a fast tagger on what a teacher makes of raw text.

    TEACHER is a Chainfield model, or the name or folder of a Hugging Face token-classification model.
    If the run is cut short, the same command goes on from where it stopped.
    """
    from chainfield.jobs.distill import Distillation
    from chainfield.jobs.training_job import TrainingJob
    from chainfield.models.options import Options

    vectors = choices.pop("vectors")
    if vectors and no_vectors:
        raise click.UsageError("Give --vectors or --no-vectors, not both.")
    distillation = Distillation(teacher, choices["gold"], vectors or not no_vectors, choices["cache"])
    job = TrainingJob(Options.from_keywords(choices), threads=choices["threads"], verbose=not quiet)
    if distillation.to_file(raw, output, job):
        if not quiet:
            click.echo(f"saved {output} ({os.path.getsize(output) / 1e6:.2f} MB)", err=True)
        click.echo(distillation.report)
