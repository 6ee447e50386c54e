"""Masks, moves in place, records of two dtypes, short lists and threads, with NumPy as the judge."""

import mmap

import numpy as np
import pytest

import stridepack as sp

rng = np.random.default_rng(0)


def numbers(shape, dtype):
    return rng.integers(0, 100, shape).astype(dtype)


@pytest.mark.parametrize("dtype", ["u1", "f4", ">i8", "c16", "S5"])
@pytest.mark.parametrize("mask_shape", [(70, 90, 3), (70, 90, 1), (90, 3), (70, 1, 1), ()])
def test_a_masked_copy_equals_numpys(dtype, mask_shape):
    mask = np.asarray(numbers(mask_shape, "u1") < 50)
    for source in numbers((70, 90, 3), dtype), numbers((3, 90, 70), dtype).T, numbers(3, dtype):
        ours = numbers((70, 90, 3), dtype)
        wanted = ours.copy()
        np.copyto(wanted, source, where=mask)
        assert sp._core.copy_masked(ours, source, "same_kind", mask) and np.array_equal(ours, wanted)


def test_masks_that_are_left_to_numpy_give_its_results_and_errors():
    array, mask = np.arange(200.0), numbers(200, "u1") < 50
    for source in 7, array[::-1], array.astype("f4") + 1:
        wanted = array.copy()
        np.copyto(wanted, np.copy(source), where=mask)
        sp.copyto(array, source, where=mask)
        assert np.array_equal(array, wanted)
    with pytest.raises(TypeError):
        sp.copyto(array, array + 1, where=mask.astype("u1"))
    with pytest.raises(ValueError, match="broadcast"):
        sp.copyto(array, array + 1, where=mask[1:])
    with pytest.raises(TypeError):
        sp.copyto(mask.astype("i4"), 1.5, where=mask)


def test_an_element_that_is_masked_out_is_not_stored(tmp_path):
    """A private page that is stored to, even with its own values, stops following its file."""
    path, page = tmp_path / "pages", mmap.PAGESIZE
    path.write_bytes(bytes(2 * page))
    target = np.memmap(path, "u1", "c")[page - 100 : page + 100]
    sp.copyto(target, np.ones(200, "u1"), where=(np.arange(200) < 100) & (np.arange(200) % 3 > 0))
    with path.open("r+b") as file:
        file.write(b"\7" * 2 * page)
    assert target[:3].tolist() == [0, 1, 1] and (target[100:] == 7).all()


@pytest.mark.parametrize("shape", [(301, 301), (130, 130, 3)])
@pytest.mark.parametrize("dtype", ["u1", "f8"])
@pytest.mark.parametrize(
    "views",
    [
        lambda a: (a, a.swapaxes(0, 1)),
        lambda a: (a, np.rot90(a)),
        lambda a: (a[::-1], a),
        lambda a: (a, a[:, ::-1]),
        lambda a: (a[1:, :-2], a[:-1, 2:]),
        lambda a: (a[:-1, ::2], a[1:, ::2]),
        lambda a: (a[1:], a[:-1][::-1]),
        lambda a: (a[:, 0], a[:, -1]),
        lambda a: (a[:50], a[:100:2]),
        lambda a: (a, a[7]),
    ],
)
def test_overlapping_views_act_as_if_the_source_were_read_first(shape, dtype, views):
    ours = numbers(shape, dtype)
    wanted = ours.copy()
    for _ in range(2):
        target, source = views(wanted)
        target[...] = source.copy()
        sp.copyto(*views(ours))
        assert np.array_equal(ours, wanted)


INNER = [("a", "i2"), ("b", "f4", 2)]
TICK = [("time", "M8[s]"), ("price", "f8"), ("name", "S3"), ("inner", INNER, 2), ("side", "u1")]
WIDER = [("t", "M8[s]"), ("p", "f4"), ("n", "S3"), ("i", [("a", ">i8"), ("b", "c16", 2)], 2), ("s", "i2")]
REORDERED = {"names": ["x", "y"], "formats": ["f4", ">u2"], "offsets": [8, 1], "itemsize": 13}


@pytest.mark.parametrize(
    ("source", "target"),
    [(np.dtype(TICK, align=True), TICK), (TICK, np.dtype(WIDER, align=True)), ([("y", "f8"), ("x", "u1")], REORDERED)],
)
def test_records_are_converted_by_position_and_keep_their_gaps(source, target):
    source = np.frombuffer(numbers(3000 * np.dtype(source).itemsize, "u1") // 2 | 32, source)[::-1]
    raw = numbers(3000 * np.dtype(target).itemsize, "u1")
    wanted = raw.copy()
    np.copyto(wanted.view(target), source, "unsafe")
    assert sp._core.copy_array(raw.view(target), source, "unsafe") and np.array_equal(raw, wanted)
    with pytest.raises(TypeError):
        sp.copyto(raw.view(target), source, "no")


def test_a_field_out_of_range_gets_numpys_warning():
    source = np.full(3000, 1e300, [("x", "f8"), ("y", "f8")])
    with pytest.warns(RuntimeWarning, match="overflow"):
        sp.copyto(np.zeros(3000, [("x", "f4"), ("y", "f8")]), source)


@pytest.mark.parametrize("mode", ["raise", "clip", "wrap"])
@pytest.mark.parametrize("indices", [[2, 1, 0, 3], [0, 0, -1], [3], [1, 4, -5], [[0, 1], [3, 2]]])
def test_a_short_list_on_a_later_axis_equals_numpys(mode, indices):
    image = numbers((40, 50, 4), "i2")
    for table, axis in (image, 2), (image[::-1, ::2], -1), (image.reshape(500, 4, 4), 1):
        for dtype in "i1", "i8":
            try:
                wanted = np.take(table, np.array(indices, dtype), axis, mode=mode)
            except IndexError:
                with pytest.raises(IndexError):
                    sp.take(table, np.array(indices, dtype), axis, mode=mode)
            else:
                assert np.array_equal(sp.take(table, np.array(indices, dtype), axis, mode=mode), wanted)


@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", "u2"])
def test_narrow_indices_are_read_in_place(dtype):
    indices = rng.integers(-100 * (dtype[0] == "i"), 100, 10_000).astype(dtype)
    for table in numbers(100, "u1"), numbers((70_000, 3), "f4"):
        assert np.array_equal(sp._core.take_rows(table, indices, 0, None, "raise"), table[indices])
    with pytest.raises(IndexError):
        sp.take(np.zeros(50), indices)


def test_sorted_segments_are_added_in_order():
    owners, values = np.sort(rng.integers(0, 400, 20_000)), rng.normal(size=20_000).astype("f4")
    ours, wanted = np.ones(400, "f4"), np.ones(400, "f4")
    sp.add_at(ours, owners, values)
    np.add.at(wanted, owners, values)
    assert np.array_equal(ours, wanted)


@pytest.mark.parametrize(("op", "ufunc"), [("sum", np.add), ("prod", np.multiply), ("max", np.maximum)])
def test_halves_are_combined_as_numpy_does(op, ufunc):
    every = np.arange(1 << 16, dtype="u2").view("f2")
    grid = np.resize(every[~np.isnan(every)], (300, 217))
    values = rng.permutation(grid[:, 2:].ravel()).reshape(300, 215)
    with np.errstate(all="ignore"):
        wanted = ufunc(grid[:, 2:], values)
    sp.from_array(grid[:, 2:]).accumulate(values, grid[:, 2:], op=op)
    assert np.array_equal(grid[:, 2:], wanted, equal_nan=True)


def test_a_long_that_does_not_fit_is_found_wherever_it_lies():
    longs, out = sp.Datatype("contiguous(10000, long)"), np.zeros(40_000, "u1")
    for position in 0, 4097, 9999:
        values = np.arange(-5000, 5000)
        values[position] = 1 << 31
        with pytest.raises(sp.Error, match=str(8 * position)):
            longs.pack(values, out=out, external32=True)
        assert not out.any()
    assert longs.pack(values // 2, external32=True) == (values // 2).astype(">i4").tobytes()


def test_threads_give_the_same_results():
    pixels, indices = numbers((2500, 2400, 3), "u1"), rng.integers(0, 6_000_000, 2_000_000)
    with pytest.raises(sp.Error, match="from 1 up"):
        sp.set_threads(0)
    sp.set_threads(3)
    try:
        assert np.array_equal(sp.ascontiguousarray(pixels.transpose(2, 0, 1)), pixels.transpose(2, 0, 1))
        assert np.array_equal(sp.take(pixels.reshape(-1, 3), indices, 0), pixels.reshape(-1, 3)[indices])
    finally:
        sp.set_threads(1)
