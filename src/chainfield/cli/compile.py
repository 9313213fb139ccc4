"""`chainfield compile`."""

import click


@click.command("compile")
@click.argument("model")
def command(model: str) -> None:
    """Compile the kernels that a model needs, for a server's image.

    Tagging then starts without compiling, on any processor of this one's family.
    """
    from chainfield.jobs.compiling import compile_kernels

    click.echo(f"compiled the kernels of {model} for {compile_kernels(model)} processors", err=True)
