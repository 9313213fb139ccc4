"""`chainfield export`."""

import click


@click.command("export")
@click.argument("model")
@click.option(
    "--to", required=True, type=click.Choice(["wapiti", "crfsuite"], case_sensitive=False), help="The toolkit."
)
@click.option("-o", "--output", required=True, metavar="OUT", help="The model file to write.")
def command(model: str, output: str, to: str) -> None:
    """Write a model for Wapiti or CRFsuite."""
    from chainfield.jobs.export import export

    export(model, output, to=to)
