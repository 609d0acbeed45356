"""The readers' advice, which names Python's arguments, in the command line's words."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

_REWRITES = {
    r"keep them as arms .*": "choose --extra-nodes keep or --extra-nodes drop",
    r"\bweight=False": "--unweighted",
    r"\bamounts=True": "--amounts",
    r"\bends=\((\w+), (\w+)\)": r"--ends \1 \2",
    r'\b(format|weight|target)="([\w.]+)"': r"--\1 \2",
    r'\b(weight|target)=(?=["\d-])': r"--\1 ",
}


@contextmanager
def advising_options() -> Iterator[None]:
    """Reword any ValueError of a reader."""
    try:
        yield
    except ValueError as error:
        message = str(error)
        for argument, option in _REWRITES.items():
            message = re.sub(argument, option, message)
        raise ValueError(message) from error
