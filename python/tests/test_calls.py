"""The table of right and wrong calls that every language runs."""

from pathlib import Path

import numpy as np
import pytest

import stridepack as sp

TABLE = (Path(__file__).parents[2] / "corpus/calls.txt").read_text()
CAUSES = {
    "elements": "plain bytes|elements match",
    "shape": "flat buffer",
    "count": "no count",
    "buffer": "packed buffer holds",
}


def array(dtype, shape, order, is_source):
    return (np.arange(1, np.prod(shape) + 1) * is_source).astype(dtype).reshape(shape, order=order.upper())


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("row", [row for row in TABLE.splitlines() if not row.startswith("#")])
def test_each_call_of_the_table_has_its_outcome(row):
    call, notation, count, a, rows, columns, order, b, length, outcome, *values = row.split()
    a = array(a, (int(columns),) if rows == "1" else (int(rows), int(columns)), order, call != "unpack")
    b = array(b, (int(length),), "c", call == "unpack")
    datatype, count, head = sp.Datatype(notation.strip('"')), None if count == "-1" else int(count), a[:-1]
    run, target = {
        "pack": (lambda: datatype.pack(a, count, out=b), b),
        "unpack": (lambda: datatype.unpack(b, a, count), a),
        "copy": (lambda: sp.from_array(a).copy(a, out=b, out_type=sp.from_array(b)), b),
        "cast": (lambda: sp.from_array(a).cast(a, out=b, out_type=sp.from_array(b)), b),
        "shift": (lambda: sp.from_array(head).copy(head, out=a[1:]), a),
        "add": (lambda: sp.from_array(head).copy(head, out=a[1:], op="sum"), a),
    }[call]
    if outcome == "ok":
        run()
        assert target.ravel("K").tolist() == [int(value) for value in values]
    else:
        with pytest.raises(sp.Error, match=CAUSES[outcome]):
            run()
        assert not target.any()
