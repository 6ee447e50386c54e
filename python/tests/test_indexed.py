"""Calls that are given indices, against NumPy's."""

import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as npst

import stridepack as sp

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=400)


@st.composite
def tables(draw, dtypes):
    shape = draw(npst.array_shapes(max_dims=3, min_side=0, max_side=9))
    base = (np.random.default_rng(0).random(shape) * 99).astype(draw(st.sampled_from(dtypes)))
    return base, draw(st.sampled_from([lambda it: it, lambda it: it, lambda it: it.T, lambda it: it[::-2]]))


@st.composite
def index_arrays(draw, length):
    """Mostly in range, some of them negative, of any integer dtype and sometimes strided."""
    shape = draw(st.sampled_from([(), (0,), (5,), (5,), (150,), (150,), (2, 40)]))
    low, high = draw(st.sampled_from([(0, length), (0, length), (-length, length), (-length - 2, length + 2)]))
    indices = np.random.default_rng(1).integers(low, max(high, low + 1), shape)
    indices = indices.astype(draw(st.sampled_from(["i8", "i8", "i4", "i2", ">i4", "u4" if low == 0 else "i8"])))
    return draw(st.sampled_from([indices, indices, indices.T, indices.tolist()]))


def outcome(function, *arguments):
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            result = function(*arguments)
    except (IndexError, TypeError, ValueError) as error:
        return type(error)
    return None if result is None else (type(result), result.dtype, result.shape, result.tobytes())


@seeded
@given(
    st.data(), tables(["u1", "f4", ">f8", "c16", "S3", "m8[s]"]), st.sampled_from(["raise", "raise", "clip", "wrap"])
)
def test_take_equals_numpys(data, table, mode):
    array = table[1](table[0])
    mode = mode if array.size else "raise"  # NumPy never ends when it wraps round an empty axis.
    axis = data.draw(st.none() | st.integers(-array.ndim, array.ndim - 1))
    indices = data.draw(index_arrays(array.size if axis is None else array.shape[axis]))
    wanted = outcome(np.take, array, indices, axis, None, mode)
    assert outcome(sp.take, array, indices, axis, None, mode) == wanted
    if isinstance(wanted, tuple) and wanted[0] is np.ndarray:
        out = np.zeros(wanted[2], array.dtype, order=data.draw(st.sampled_from("CF")))
        assert sp.take(array, indices, axis, out, mode) is out and out.tobytes() == wanted[3]


@seeded
@given(st.data(), tables(["?", "u1", "i4", "i8", "u8", "f2", "f4", "f8", "f8", ">f8", "c8"]))
def test_add_at_equals_numpys(data, table):
    (ours, view), numpys = table, table[0].copy()
    shape = view(ours).shape
    indices = data.draw(index_arrays(shape[0]))
    each = np.shape(indices) + shape[1:]
    if len(shape) > 1 and data.draw(st.booleans()):
        indices, each = (
            (indices, np.arange(np.size(indices)).reshape(np.shape(indices)) % max(shape[1], 1)),
            each[: -len(shape) + 1] + shape[2:],
        )
    dtype = data.draw(st.sampled_from([ours.dtype, ours.dtype, "u1", "i8", "f8"]))
    array = np.asarray(np.random.default_rng(2).random(data.draw(st.sampled_from([each, each, each[-1:], (7,)]))) * 9)
    values = data.draw(st.sampled_from([array.astype(dtype), array.astype(dtype), 1, -300, 0.5, 0.1]))
    # NumPy reads past the end of a flat list of values that it should broadcast over several axes of indices.
    spread = np.broadcast_to(values, each) if np.shape(values) == each[-1:] else values
    assert outcome(sp.add_at, view(ours), indices, values) == outcome(np.add.at, view(numpys), indices, spread)
    assert ours.tobytes() == numpys.tobytes()


def test_the_usual_calls_are_ours():
    table, indices = np.arange(600.0).reshape(200, 3), np.arange(-100, 100, dtype="i4")
    assert np.array_equal(sp._core.take_rows(table, indices, 0, None, "raise"), table[indices])
    assert np.array_equal(sp._core.take_rows(table.T, indices, 1, None, "raise"), table.T[:, indices])
    wanted = table + 1
    assert sp._core.add_rows(table, indices, np.ones(3)) and np.array_equal(table, wanted)


def test_an_index_out_of_range_leaves_everything_unchanged():
    table, out, indices = np.ones((10, 3)), np.zeros((1000, 3)), np.arange(1000) % 10
    indices[-1] = 10
    with pytest.raises(IndexError):
        sp.add_at(table, indices, out + 1)
    with pytest.raises(IndexError):
        sp.take(table, indices, 0, out)
    with pytest.raises(sp.Error, match="index 10, at position 999"):
        sp.Datatype("float64[3]").unpack_at(out, table, indices)
    assert (table == 1).all() and not out.any()


def test_arguments_that_share_memory_give_numpys_results():
    for call in [
        lambda it, array: it.take(array, array, 0, array),
        lambda it, array: (np.add.at if it is np else sp.add_at)(array, array, array),
    ]:
        ours, numpys = np.arange(300)[::-1].copy(), np.arange(300)[::-1].copy()
        call(sp, ours), call(np, numpys)
        assert np.array_equal(ours, numpys)
    with pytest.raises(sp.Error, match="lie in the memory that is written"):
        sp.Datatype("int64").accumulate_at(np.ones(300, int), ours, ours)


def test_a_masked_array_keeps_its_mask():
    assert sp.take(np.ma.array([1, 2, 3], mask=[0, 1, 0]), np.array([1, 2])).tolist() == [None, 3]


def test_a_type_gathers_scatters_and_combines_by_indices():
    records = np.zeros(4, [("x", "f8"), ("skipped", "i2"), ("n", "i4")])
    records["x"], records["skipped"], records["n"] = [0.5, 1.5, 2.5, 3.5], 9, [0, 1, 2, 3]
    row = sp.from_dtype(records[["x", "n"]].dtype)
    packed = row.pack_at(records, [3, -4, 1])
    assert np.frombuffer(packed, "f8,i4").tolist() == [(3.5, 3), (0.5, 0), (1.5, 1)]
    row.accumulate_at(packed, records, np.array([2, 2, 0], "u1"))
    row.unpack_at(packed, records, np.array([1, 3, 1]))
    assert records.tolist() == [(2.0, 9, 1), (1.5, 9, 1), (6.5, 9, 5), (0.5, 9, 0)]
    assert row.pack_at(records, []) == b""
    with pytest.raises(TypeError, match="integers"):
        row.pack_at(records, np.ones(4, bool))
    with pytest.raises(sp.Error, match="one row"):
        sp.from_array(records).pack_at(records, [0])


def test_a_constructors_lists_are_read_from_any_integer_array():
    wanted = sp.indexed([1, 2, 3], [9, 4, 0], "int8")
    for dtype in "i8", "u8", "i1", ">u4":
        assert sp.indexed(np.array([1, 2, 3], dtype), np.array([0, 0, 4, 0, 9], dtype)[::-2], "int8") == wanted
    with pytest.raises(OverflowError):
        sp.indexed_block(1, np.array([2**63], "u8"), "int8")
    for wrong in np.array([1.5]), np.ma.array([1, 2], mask=[0, 1]), np.ones((2, 2), int):
        with pytest.raises(TypeError):
            sp.indexed_block(1, wrong, "int8")
