"""Run the language server on stdio. Editors start this."""

import click

from stoneforge.cli.flags import current_flags


@click.command("lsp")
@click.option("--stdio", is_flag=True, hidden=True, expose_value=False)  # Many clients pass it.
def command() -> None:
    """Run the language server on stdio. Editors start this."""
    import gc

    gc.disable()  # The imports make many objects and no garbage.
    from stoneforge_lsp.main import serve

    gc.freeze()
    # By default the objects of one large answer set off a full collection, which takes 20 ms.
    gc.set_threshold(10_000)
    gc.enable()
    raise click.exceptions.Exit(serve(current_flags().options()))
