"""Random dtypes and views, with NumPy as the judge."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import stridepack as sp

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=200)
settings.load_profile("seeded")

NUMBERS = st.sampled_from("u1 i2 >i2 u4 >u4 i8 f2 f4 f8 >f8 c8 >c16 g S3 U2 >U2 M8[s] V5".split()).map(np.dtype)


def structured(members):
    fields = st.lists(st.tuples(members, st.sampled_from([(), (), (2,), (2, 3)])), min_size=1, max_size=3)
    named = fields.map(lambda listed: [(f"f{i}", *each) for i, each in enumerate(listed)])
    return st.builds(np.dtype, named, st.booleans())


DTYPES = st.recursive(NUMBERS, structured, max_leaves=5)
SHAPES = arrays.array_shapes(min_dims=0, max_dims=4, min_side=0, max_side=7)


def noise(dtype, shape, seed):
    """An array, and the bytes under it."""
    raw = np.random.default_rng(seed).integers(0, 256, int(np.prod(shape)) * dtype.itemsize, np.uint8)
    return np.ndarray(shape, dtype, raw), raw


@st.composite
def selections(draw, dtype, shape):
    """A function that slices, transposes and perhaps picks fields."""
    index = (*(draw(st.slices(side)) if side else slice(None) for side in shape), ...)
    axes = draw(st.permutations(range(len(shape))))
    fields = draw(st.lists(st.sampled_from(dtype.names), unique=True)) if dtype.names else None
    return lambda array: (array[fields] if fields else array)[index].transpose(axes)


def data_offsets(dtype):
    if dtype.subdtype:
        item, shape = dtype.subdtype
        return [i * item.itemsize + at for i in range(int(np.prod(shape))) for at in data_offsets(item)]
    if dtype.names:
        return [dtype.fields[name][1] + at for name in dtype.names for at in data_offsets(dtype.fields[name][0])]
    return list(range(dtype.itemsize))


def positions(view, raw):
    """Where in `raw` each byte of the view's data lies, in C order."""
    first = np.full(view.shape, view.ctypes.data - raw.ctypes.data)
    starts = first + sum(index * stride for index, stride in zip(np.indices(view.shape), view.strides, strict=True))
    return np.add.outer(starts, np.array(data_offsets(view.dtype), int)).ravel()


@given(st.data(), DTYPES, SHAPES)
def test_a_view_packs_and_unpacks_whole_and_in_ranges(data, dtype, shape):
    select = data.draw(selections(dtype, shape))
    (source, source_raw), (target, raw) = noise(dtype, shape, 1), noise(dtype, shape, 2)
    datatype = pickle.loads(pickle.dumps(sp.from_array(select(source))))
    at = positions(select(source), source_raw)
    packed = datatype.pack(select(source))
    assert packed == source_raw[at].tobytes()

    cut = data.draw(st.integers(0, len(packed)))
    assert datatype.pack_range(select(source), cut, out=bytearray(len(packed) - cut)) == packed[cut:]
    expected = raw.copy()
    datatype.unpack_range(packed[cut:], select(target), cut)
    expected[at[cut:]] = source_raw[at[cut:]]
    assert raw.tobytes() == expected.tobytes()
    datatype.unpack(packed, select(target))
    expected[at] = source_raw[at]
    assert raw.tobytes() == expected.tobytes()


@given(st.data(), DTYPES, SHAPES, st.booleans())
def test_copyto_and_ascontiguousarray(data, dtype, shape, overlapping):
    (array, raw), (other, other_raw) = noise(dtype, shape, 1), noise(dtype, shape, 2)
    select = data.draw(selections(dtype, shape))
    flips = [axis for axis in range(len(shape)) if data.draw(st.booleans())]
    source, source_raw = (array, raw) if overlapping else (other, other_raw)
    source, target = select(np.flip(source, flips)[...] if shape else source), select(array)
    # The first small copy of a shape is NumPy's.
    for attempt in range(2):
        before = source_raw.copy()
        expected = raw.copy()
        expected[positions(target, raw)] = before[positions(source, source_raw)]
        sp.copyto(target, source)
        at = slice(None) if attempt else positions(target, raw)
        assert raw[at].tobytes() == expected[at].tobytes()

        ours, theirs = sp.ascontiguousarray(source), np.ascontiguousarray(source)
        assert (ours.shape, ours.dtype, ours.flags.c_contiguous) == (theirs.shape, theirs.dtype, True)
        assert np.shares_memory(ours, source) == np.shares_memory(theirs, source)
        assert sp.from_array(ours).pack(ours) == sp.from_array(source).pack(source)


@given(st.data(), st.sampled_from(["i1", "u2", "i4", "i8", "f4", "f8"]), SHAPES)
def test_accumulate_and_external32(data, name, shape):
    op, ufunc = data.draw(st.sampled_from([("sum", np.add), ("max", np.maximum), ("prod", np.multiply)]))
    select = data.draw(selections(np.dtype(name), shape))
    source, target = (np.random.default_rng(seed).integers(0, 11, shape).astype(name) for seed in (1, 2))
    source, target = np.asarray(source), np.asarray(target)
    datatype, expected = sp.from_array(select(source)), target.copy()
    ufunc(select(expected), select(source), out=select(expected))
    datatype.accumulate(datatype.pack(select(source)), select(target), op=op)
    assert np.array_equal(target, expected)

    portable = datatype.pack(select(source), external32=True)
    assert portable == select(source).astype(">" + name).tobytes()
    datatype.unpack(portable, select(target), external32=True)
    assert np.array_equal(select(target), select(source))


def test_large_copies_are_ours_and_broadcast():
    source, target = np.arange(600.0), np.zeros((500, 1200))
    assert sp._core.copy_array(target[:, ::2], source)
    assert np.array_equal(target[:, ::2], np.broadcast_to(source, (500, 600))) and not target[:, 1::2].any()
    square = np.arange(490_000).reshape(700, 700)
    expected = square.T.copy()
    assert sp._core.copy_array(square, square.T) and np.array_equal(square, expected)


def test_a_number_with_fields_moves_whole():
    dtype = np.dtype(("i4", {"names": ["low"], "formats": ["i2"], "itemsize": 4}))
    source = np.full(8, 0x01020304, "i4").view(dtype)[::2]
    assert sp.from_array(source).pack(source) == source.tobytes()
    for _ in range(2):
        target = np.zeros(4, dtype)
        sp.copyto(target, source)
        assert target.tobytes() == source.tobytes()


def test_whatever_else_is_numpys_own():
    target = np.zeros(4)
    sp.copyto(target, [1, 2, 3, 4])
    sp.copyto(target, np.float32(9), where=target > 3)
    assert target.tolist() == [1, 2, 3, 9]
    assert sp.ascontiguousarray(target[::2], dtype="i1").tolist() == [1, 3]
    assert sp.ascontiguousarray(np.array([None, "a", 1])[::2]).tolist() == [None, 1]
    for _ in range(2):
        with pytest.raises(ValueError, match="broadcast"):
            sp.copyto(target, np.zeros(3))
        with pytest.raises(ValueError, match="read-only"):
            sp.copyto(np.broadcast_to(target, (2, 4)), target)
        with pytest.raises(TypeError, match="cast"):
            sp.copyto(np.zeros(4, int), target)


@given(st.data(), arrays.array_shapes(min_dims=1, max_dims=4, max_side=5), st.sampled_from("CF"))
def test_the_notation_slices_and_transposes_as_numpy_does(data, shape, order):
    view = whole = np.arange(np.prod(shape), dtype="i4").reshape(shape, order=order)
    text = f"int32[{', '.join(map(str, shape))}{', fortran' * (order == 'F')}]"
    for _ in range(data.draw(st.integers(1, 3))):
        index = [
            data.draw(st.slices(side) | st.integers(-side, side - 1) if side else st.just(slice(0)))
            for side in view.shape
        ]
        view = view[(*index, ...)]
        axes = data.draw(st.permutations(range(view.ndim)))
        view = view.transpose(axes)
        spelled = [f"{at.start}:{at.stop}:{at.step}" if isinstance(at, slice) else str(at) for at in index]
        text += f"[{', '.join(spelled).replace('None', '')}].transpose({', '.join(map(str, axes))})"
    assert sp.Datatype(text).pack(whole) == view.tobytes(order), text
