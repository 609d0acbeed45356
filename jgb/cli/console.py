"""How the commands lay out what they print."""

import codecs
import io
import sys
from collections.abc import Sequence

import click

_IN_ASCII = str.maketrans({"λ": "lambda", "→": "->", "−": "-", "ᵀ": "'"})


def _spell_out(error: UnicodeError) -> tuple[str, int]:
    if not isinstance(error, UnicodeEncodeError):
        raise error
    spelt = error.object[error.start : error.end].translate(_IN_ASCII)
    return spelt.encode("ascii", "backslashreplace").decode(), error.end


def spell_out_missing_characters() -> None:
    """Let an output whose encoding lacks a character, such as a Windows pipe, print anyway."""
    codecs.register_error("jgb", _spell_out)
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="jgb")


def say(topic: str, line: str) -> None:
    """Print one fact or assumption under its topic."""
    click.echo(f"{topic:<10}{line}")


def print_table(rows: Sequence[Sequence[str]], alignment: str) -> None:
    """Print ``rows`` in columns, each aligned by its character of ``alignment``, < or >."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = zip(row, alignment, widths, strict=True)
        click.echo("  ".join(f"{cell:{side}{width}}" for cell, side, width in cells).rstrip())
