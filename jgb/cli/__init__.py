"""The ``jgb`` command. JAX is imported only once a command needs it."""

import os

from jgb.cli.commands import INTERRUPTED, commands
from jgb.compiled_code import keep_compiled_code


def main() -> None:
    """Run the command line, keeping what it compiles for the next command."""
    keep_compiled_code()
    try:
        commands(prog_name="jgb")
    except SystemExit as end:
        if end.code == INTERRUPTED:
            # Python would wait for the batches under way, which cannot be stopped and can be long.
            os._exit(INTERRUPTED)
        raise
