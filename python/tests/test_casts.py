"""Casts against NumPy's, bit for bit."""

import warnings

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as npst

import stridepack as sp

NUMBERS = [np.dtype(name) for name in "? i1 i2 i4 i8 u1 u2 u4 u8 f2 f4 f8 c8 c16".split()]
BFLOAT16 = np.dtype(ml_dtypes.bfloat16)
seeded = settings(derandomize=True, deadline=None, database=None, max_examples=200)


def by_numpy(array, dtype):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return array.astype(dtype, order="C")


def by_the_engine(array, dtype):
    """Unlike `copyto`, this never falls back to NumPy."""
    out = np.empty(array.shape, dtype)
    source, target = (sp.from_dtype(each.dtype.newbyteorder("=")) for each in (array, out))
    return source.cast(array, array.size, out=out, out_type=target)


def values(dtype):
    """Random bits, every 16-bit pattern, and numbers of every size."""
    rng = np.random.default_rng(0)
    bits = np.concatenate([rng.integers(0, 2**16, 2**16, "u2"), np.arange(2**16, dtype="u2")]).view(dtype)
    sized = rng.standard_normal(20_000) * 2.0 ** rng.integers(-30, 70, 20_000)
    ties = by_numpy(by_numpy(np.arange(0x7C00, dtype="u2").view("f2"), "f8") * (1 + 2**-11), dtype)
    return np.concatenate([bits != 0 if dtype.kind == "b" else bits, by_numpy(sized, dtype), ties])


@pytest.mark.parametrize("source", [*NUMBERS, BFLOAT16], ids=str)
def test_every_pair_equals_numpys_wherever_that_is_defined(source):
    every = values(source)
    for target in [*NUMBERS, BFLOAT16]:
        array = every
        if target.kind in "iu" and source.kind not in "biu":
            real, limits = by_numpy(every, "g"), np.iinfo(target)
            array = every[(real > np.longdouble(limits.min) - 1) & (real < np.longdouble(limits.max) + 1)]
        elif BFLOAT16 in (source, target) and source != target:
            # `ml_dtypes` has no one rule for a NaN's bits.
            array = every[~np.isnan(by_numpy(every, "c16"))]
        wanted = by_numpy(array, target)
        assert by_the_engine(array, target).tobytes() == wanted.tobytes(), target
        if BFLOAT16 not in (source, target):
            swapped = array.byteswap().view(source.newbyteorder())
            assert by_the_engine(swapped, target.newbyteorder()).tobytes() == wanted.byteswap().tobytes(), target


def test_the_engine_saturates_where_numpy_has_no_rule():
    assert by_the_engine(np.array([-1e9, 1e9, np.nan, -np.inf, -0.9]), "i2").tolist() == [-32768, 32767, 0, -32768, 0]


@st.composite
def views(draw, shape, dtype):
    """A view of this shape, whose axes lie in any order and have any steps."""
    order = draw(st.permutations(range(len(shape))))
    steps = [draw(st.sampled_from([1, 1, 1, 2, -1])) for _ in shape]
    lengths = [shape[axis] * abs(step) for axis, step in zip(order, steps, strict=True)]
    base = np.random.default_rng(draw(st.integers(0, 9))).integers(0, 100, lengths).astype(dtype)
    return base, lambda array: array[tuple(slice(None, None, step) for step in steps)].transpose(np.argsort(order))


dtypes = st.builds(np.dtype.newbyteorder, st.sampled_from(NUMBERS), st.sampled_from("==S"))


@seeded
@given(st.data(), npst.array_shapes(max_dims=3, max_side=70), dtypes, dtypes)
@pytest.mark.filterwarnings("ignore:Casting complex")
def test_casts_between_any_views_equal_numpys(data, shape, source_dtype, target_dtype):
    (source, of_source), (target, of_target) = (data.draw(views(shape, each)) for each in (source_dtype, target_dtype))
    wanted = target.copy()
    np.copyto(of_target(wanted), of_source(source), "unsafe")
    # A small shape is ours from its second call on, unless an imaginary part is dropped.
    sp.copyto(of_target(target.copy()), of_source(source), "unsafe")
    if not sp._core.copy_array(of_target(target), of_source(source), "unsafe"):
        assert source_dtype.kind == "c" and target_dtype.kind not in "bc"
        sp.copyto(of_target(target), of_source(source), "unsafe")
    assert target.tobytes() == wanted.tobytes()
    made = sp.ascontiguousarray(of_source(source), target_dtype)
    assert made.flags.c_contiguous and made.dtype == target_dtype and made.tobytes() == of_target(wanted).tobytes()


@pytest.mark.parametrize("casting", ["no", "equiv", "safe", "same_kind"])
def test_numpys_rules_for_casting_hold(casting):
    for source in map(np.dtype, ["i2", ">i2", "u8", "f4", "f8", "c8"]):
        for target in map(np.dtype, ["i2", "i8", "f4", ">f8"]):
            array, out = np.ones(200_000, source), np.zeros(200_000, target)
            if np.can_cast(source, target, casting):
                sp.copyto(out, array, casting)
            else:
                with pytest.raises(TypeError, match="cast"):
                    sp.copyto(out, array, casting)
            assert out.all() if np.can_cast(source, target, casting) else not out.any()


@pytest.mark.parametrize(("value", "dtype"), [(1e300, "f4"), (7e4, "f2"), (np.nan, "i4"), (1e30, "u1")])
def test_a_value_out_of_range_gets_numpys_warning_and_result(value, dtype):
    source, out = np.ones(400_000), np.zeros(400_000, dtype)
    source[-77] = value
    with pytest.warns(RuntimeWarning, match="encountered in cast"):
        sp.copyto(out, source, "unsafe")
    assert out.tobytes() == by_numpy(source, dtype).tobytes()
    with np.errstate(all="raise"), pytest.raises(FloatingPointError):
        sp.ascontiguousarray(source, dtype)


def test_a_cast_onto_its_own_source_equals_numpys():
    ours, numpys = np.arange(300_000.0), np.arange(300_000.0)
    sp.copyto(ours.view("f4")[:300_000], ours)
    np.copyto(numpys.view("f4")[:300_000], numpys)
    assert ours.tobytes() == numpys.tobytes()


def test_memory_maps_and_bfloat16_take_the_fast_path(tmp_path):
    mapped = np.memmap(tmp_path / "file", ">i2", "w+", shape=(600, 500))
    source = np.arange(300_000.0).reshape(500, 600) % 99
    assert sp._core.copy_array(mapped, source.T, "unsafe") and np.array_equal(mapped, source.T)
    assert type(sp._core.to_contiguous(mapped.T, BFLOAT16)) is np.ndarray
    assert np.array_equal(sp.ascontiguousarray(mapped.T, BFLOAT16), source)
    assert not sp._core.copy_array(mapped, np.ma.array(source.T), "unsafe")


def test_a_type_casts_through_a_list_and_says_what_it_cannot():
    grid, halo = np.arange(10.0), np.zeros(3, "f2")
    listed, half = sp.indexed([1, 2], [7, 2], "float64"), sp.Datatype("float16")
    assert listed.cast(grid, out=halo, out_type=half).tolist() == [7, 2, 3]
    assert half.cast(-halo, 3, out=grid, out_type=listed).tolist() == [0, 1, -2, -3, 4, 5, 6, -7, 8, 9]
    with pytest.raises(sp.Error, match="element 0 is float64"):
        listed.copy(grid, out=halo, out_type=half, out_count=3)
    with pytest.raises(sp.Error, match="cannot be cast"):
        listed.cast(grid, out=bytearray(3), out_type=sp.Datatype("char"))
    with pytest.raises(sp.Error, match="holds int16 where the type has float16"):
        listed.cast(grid, out=halo.view("i2"), out_type=half)
