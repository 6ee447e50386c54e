"""Splitting structured arrays and joining arrays, against NumPy. The arrays are large enough to take our own path."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import stridepack as sp

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=150)
FIELDS = ["u1", "i2", ">f4", "f8", "(3,)f4", "(2,2)i8", "S5", "M8[s]", np.dtype([("a", "u1"), ("b", "f8")])]


@seeded
@given(
    st.lists(st.sampled_from(FIELDS), min_size=1, max_size=6),
    st.booleans(),
    st.sampled_from([(0,), (7,), (40_001,), (150, 200)]),
    st.sampled_from([1, 1, -2]),
)
def test_columns_are_the_fields_and_make_the_records_again(formats, align, shape, step):
    dtype = np.dtype([(f"f{index}", each) for index, each in enumerate(formats)], align=align)
    noise = np.random.default_rng(0).integers(1, 60, np.prod(shape) * dtype.itemsize, "u1")
    records = noise.view(dtype).reshape(shape)[::step]
    columns = sp.to_columns(records)
    assert list(columns) == list(dtype.names)
    for name, column in columns.items():
        assert column.flags.c_contiguous and column.flags.owndata and np.array_equal(column, records[name])
    assert np.array_equal(sp.from_columns(columns, dtype), records)

    # A field without a column is left alone, and so is the padding.
    del columns["f0"]
    out, wanted = (np.full(records.size * dtype.itemsize, 99, "u1") for _ in range(2))
    sp.from_columns(columns, out=out.view(dtype).reshape(records.shape))
    for name, column in columns.items():
        wanted.view(dtype).reshape(records.shape)[name] = column
    assert np.array_equal(out, wanted)


def test_columns_are_chosen_cast_and_checked():
    x, kind = np.arange(60_000.0).reshape(-1, 3), np.ones(20_000, "u1")
    records = sp.from_columns({"x": x, "kind": kind})
    assert records.dtype == np.dtype([("x", "f8", 3), ("kind", "u1")])
    assert list(sp.to_columns(records.view(np.recarray), ["kind"])) == ["kind"]
    narrow = sp.from_columns({"x": x}, [("n", "i4"), ("x", ">f4", 3)])
    assert np.array_equal(narrow["x"], x) and not narrow["n"].any()
    for columns, error, cause in [
        ({"x": -x, "y": x}, sp.Error, "no field"),
        ({"x": -x, "kind": kind[1:]}, sp.Error, "shape"),
        ({"x": -x, "kind": x[:, 0]}, TypeError, "cast it"),
        ({"x": np.ma.array(-x)}, sp.Error, "masked"),
    ]:
        with pytest.raises(error, match=cause):
            sp.from_columns(columns, out=records)
    assert np.array_equal(records["x"], x)
    with pytest.raises(TypeError, match="no fields"):
        sp.to_columns(x)

    pairs = sp.from_columns({"a": x[:, 0], "b": x[:, 1]})
    sp.from_columns({"a": pairs["b"], "b": pairs["a"]}, out=pairs)
    assert np.array_equal(pairs["a"], x[:, 1]) and np.array_equal(pairs["b"], x[:, 0])
    assert sp.to_columns(np.ma.array(pairs, mask=True))["a"].mask.all()


@pytest.mark.parametrize(
    ("count", "shape", "dtype"), [(2, (70_001,), "u1"), (3, (901, 3), "f4"), (3, (5,), "u1"), (40, (500,), "i2")]
)
def test_equal_arrays_are_interleaved(count, shape, dtype):
    parts = [(np.random.default_rng(seed).random(shape) * 99).astype(dtype) for seed in range(count)]
    wanted = np.stack(parts, -1)
    out = np.zeros_like(wanted)
    assert (sp._core.stack_last(parts, -1, out) is out) == (shape != (5,))
    assert sp.stack(parts, -1, out) is out and np.array_equal(out, wanted)
    assert np.array_equal(sp.stack(parts, 1), np.stack(parts, 1))


def outcome(function, *arguments, **options):
    try:
        result = function(*arguments, **options)
    except (TypeError, ValueError) as error:
        return type(error)
    return result.dtype, result.shape, result.flags.c_contiguous, result.tobytes()


@seeded
@given(
    st.data(),
    st.sampled_from(["stack", "concatenate"]),
    st.sampled_from([(70_000,), (30_000, 3), (3, 30_000), (200, 150, 2), (250, 300)]),
    st.integers(-3, 3),
    st.sampled_from([None, None, "f4", "i2"]),
)
def test_joins_equal_numpys(data, name, shape, axis, dtype):
    parts = []
    for index in range(data.draw(st.integers(1, 5))):
        part = (np.random.default_rng(index).random(shape) * 99).astype(
            data.draw(st.sampled_from(["f4", "f4", "u1", ">i2"]))
        )
        parts.append(data.draw(st.sampled_from([part] * 8 + [part[::-1], np.asfortranarray(part), part[..., 1:]])))
    wanted = outcome(getattr(np, name), parts, axis, dtype=dtype)
    assert outcome(getattr(sp, name), parts, axis, dtype=dtype) == wanted
    if isinstance(wanted, tuple):
        out = np.zeros(wanted[1], wanted[0], order=data.draw(st.sampled_from("CF")))
        assert getattr(sp, name)(parts, axis, out) is out and out.tobytes() == wanted[3]
