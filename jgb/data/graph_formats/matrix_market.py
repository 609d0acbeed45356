"""Matrix Market, through SciPy's parser."""

import io
import re

import numpy as np

from jgb.data.files import Contents, Report
from jgb.data.graph_formats.edges import Choices, Edges
from jgb.data.graph_formats.matrices import matrix_edges
from jgb.graphs.limits import check_size

_HEAD = re.compile(r"(.*\n)(?:[ \t]*(?:%.*)?\n)*(.*\n)")
_PLAIN_NUMBERS = bytes.maketrans(b"Dd", b"ee")  # Fortran's exponents
_VALUES = {"pattern": 0, "complex": 2}


def read_matrix_market(contents: Contents, choices: Choices, say: Report) -> Edges:
    """The edges of a Matrix Market file, whose nodes count from 1."""
    from scipy.io import mminfo, mmread

    choices.refuse_weight_name("a matrix")
    text = contents.text.strip() + "\n"
    try:
        if not (parts := _HEAD.match(text)):
            raise ValueError("it needs a banner and a line of sizes")
        # SciPy would cut 1.5 to 1 in a file that calls itself integer.
        head = (re.sub(r"(?i)\binteger\b", "real", parts[1]) + parts[2]).encode()
        body = text[parts.end() :].encode().translate(_PLAIN_NUMBERS, b"+")
        rows, columns, entries, form, field, symmetry = mminfo(io.BytesIO(head))
        if entries > len(text):
            raise ValueError(f"it is too short for its {entries:,} entries")
        check_size(max(rows, columns), entries)
        _check_entries(body, 2 * (form == "coordinate"), _VALUES.get(field, 1), symmetry)
        matrix = mmread(io.BytesIO(head + body), spmatrix=False)
    except (ValueError, OverflowError) as error:
        raise ValueError(f"this Matrix Market file cannot be read: {error}") from error
    return matrix_edges(
        matrix, 1, choices._replace(weight=choices.weight and field != "pattern"), say
    )


def _check_entries(body: bytes, indices: int, values: int, symmetry: str) -> None:
    """SciPy reads as much of a line as suits it, and drops the rest without a word."""
    import pandas as pd

    if not body or body.isspace():
        return
    if b"," in body:
        raise ValueError("its numbers have commas")
    cells = pd.read_csv(
        io.BytesIO(body), sep=r"\s+", header=None, na_filter=False, low_memory=False
    )
    if cells.shape[1] != indices + values:
        raise ValueError(
            f"its banner means {indices + values} numbers a line, not {cells.shape[1]}"
        )
    for column, kind in enumerate(cells.dtypes):
        if kind.kind not in ("iu" if column < indices else "iuf"):
            wanted = "whole number" if column < indices else "number"
            raise ValueError(f"column {column + 1} needs a {wanted} on every line")
    if indices and symmetry != "general":
        sides = np.sign(cells[0] - cells[1])
        if sides.min() < 0 < sides.max():
            pairs = pd.DataFrame(np.sort(cells[[0, 1]].to_numpy(), axis=1))
            if pairs.duplicated().sum() > cells.duplicated([0, 1]).sum():
                raise ValueError(f"it lists entries both ways, so call it general, not {symmetry}")
