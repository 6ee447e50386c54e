"""Arrays that mean more than their bytes: that meaning is honoured, or the call is refused having written nothing."""

import array
import ctypes
import mmap
import sys
import types
from contextlib import contextmanager

import numpy as np
import pytest

import stridepack as sp

pytestmark = pytest.mark.filterwarnings("error")

MATRIX = np.arange(12.0).reshape(3, 4)
THREE = sp.Datatype("float64[3]")


class Quantity(np.ndarray):
    unit = None


def quantity(value, unit):
    values = np.full(3, value).view(Quantity)
    values.unit = unit
    return values


class Exported:
    """Another library's array, on the CPU."""

    def __init__(self, values):
        self.values = values

    def __dlpack_device__(self):
        return 1, 0

    def __dlpack__(self, stream=None):
        return self.values.__dlpack__()


@pytest.mark.parametrize(
    ("source", "target", "cause"),
    [
        (MATRIX.T, np.zeros((4, 3), order="F"), "Fortran order"),
        (MATRIX.T, memoryview(np.zeros((4, 3), order="F")), "Fortran order"),
        (MATRIX.T, Exported(np.zeros((4, 3), order="F")), "Fortran order"),
        (np.ones(8, "u1"), np.zeros(8, "f4"), "holds float32 where the type has uint8"),
        (MATRIX, np.zeros(12, "i8"), "holds int64 where the type has float64"),
        (MATRIX, array.array("q", [0] * 12), "holds int64 where the type has float64"),
        (MATRIX, Exported(np.zeros(24, "f4")), "holds float32 where"),
        (MATRIX.astype(">f8"), np.zeros(12, "<f8"), "holds float64 where"),
        (MATRIX.astype(">f8"), np.zeros(12, ">i8"), "big-endian float64 but the target big-endian int64"),
        (MATRIX, np.zeros(12, ">f8"), "holds big-endian float64"),
        (np.ones(3, "i4,f8"), np.zeros(3, "f8,i4"), "holds float64 where the type has int32"),
        (np.ones(3, "i2,i4"), np.zeros(3, np.dtype("i2,i4", align=True)), "padding"),
        (np.ones(3, "i4,m8[s]"), np.zeros(3, "i4,m8[ms]"), r"timedelta64\[ms\]"),
        (np.ma.array([1.0, 2.0, 3.0], mask=[0, 1, 0]), np.zeros(3), "`buffer` has masked"),
        (np.ones(3), np.ma.array(np.zeros(3), mask=[0, 1, 0]), "`out` has masked"),
        (np.ones(3, "m8[s]"), np.zeros(3, "m8[ms]"), r"timedelta64\[ms\]"),
        (quantity(1.0, "km"), quantity(0.0, "m"), "in km and the target in m"),
    ],
)
def test_a_pack_that_would_ignore_a_meaning_is_refused(source, target, cause):
    with pytest.raises(sp.Error, match=cause):
        sp.from_array(source).pack(source, out=target)
    assert not any(np.asarray(getattr(target, "values", target)).tobytes())


def test_a_type_must_find_its_numbers_in_the_fields_of_a_record():
    records = np.array([(1, 2.5, (3, 4))] * 2, np.dtype("i4,f8,2f4", align=True))
    for notation, origin, wanted in [("float64", 8, np.float64(2.5)), ("float32[2]", 16, np.float32([3, 4]))]:
        field = sp.resized(0, records.itemsize, notation)
        assert field.pack(records, 2, origin=origin) == 2 * wanted.tobytes()
    for notation, origin in [("float64", 16), ("int64", 0), ("int32", 4), ("float32", 18), ("float32[3]", 16)]:
        with pytest.raises(sp.Error, match="plain bytes"):
            sp.Datatype(notation).pack(records, 1, origin=origin)
    with pytest.raises(sp.Error, match="plain bytes"):
        sp.Datatype("float64").pack(records, 2, origin=8)


def test_the_order_of_both_buffers_counts_where_the_type_states_none():
    number, fortran = sp.Datatype("float64"), np.zeros((3, 4), order="F")
    for call in [
        lambda: number.copy(MATRIX, 12, out=fortran),
        lambda: number.pack(MATRIX, 12, out=fortran),
        lambda: sp.Datatype("float64[4]").unpack_at(np.ones(4), fortran, [1]),
    ]:
        with pytest.raises(sp.Error, match="Fortran order"):
            call()
    assert not fortran.any()
    assert (number.copy(np.asfortranarray(MATRIX), 12, out=fortran) == MATRIX).all()


def test_only_a_masked_value_that_is_moved_is_refused():
    masked = np.ma.array(MATRIX, mask=MATRIX == 5)
    assert sp.Datatype("float64[3, 4][:, 2]").pack(masked) == MATRIX[:, 2].tobytes()
    for call in [lambda: sp.Datatype("float64[3, 4][:, 1]").pack(masked), lambda: sp.message(masked[::-1])]:
        with pytest.raises(sp.Error, match="masked"):
            call()


def test_a_batch_is_checked_whole_before_it_writes():
    first = np.zeros(3)
    with pytest.raises(sp.Error, match="packed buffer holds"):
        sp.pack_batch([(THREE, np.ones(3), first), (THREE, np.ones(3), np.zeros(2))])
    assert not first.any()


def test_the_stand_ins_follow_errstate():
    large, tiny = np.full(2, 3e38, "f4"), np.full(100_000, 1e-60)
    for call in [
        lambda: sp.add_at(large.copy(), np.array([0, 1]), large),
        lambda: sp.add_at(np.array([np.inf]), np.array([0]), np.array([-np.inf])),
        lambda: sp.add_at(np.float16([6e4]), np.array([0]), np.float16([6e4])),
        lambda: sp.copyto(np.empty(tiny.size, "f4"), tiny),
        lambda: sp.ascontiguousarray(tiny, "f2"),
        lambda: sp.stack([tiny] * 4, 1, dtype="f4"),
    ]:
        with np.errstate(all="ignore"):
            call()
        with np.errstate(all="raise"), pytest.raises(FloatingPointError):
            call()


@pytest.mark.parametrize("dtype", ["f8", "i8"])
def test_overlapping_views_are_read_first_from_the_first_call_on(dtype):
    for _ in range(3):
        values = np.arange(24.0)
        sp.copyto(values.view(dtype)[1:12], values[0:22:2], "unsafe")
        assert values.view(dtype)[1:12].tolist() == list(range(0, 22, 2))
    values = np.arange(24.0)
    sp.from_array(values[::2]).pack(values[::2], out=values[3:])
    assert values[3:15].tolist() == list(range(0, 24, 2))


def test_items_of_another_number_type_are_refused_in_every_call():
    integers = np.zeros(3, "i8")
    for call in [
        lambda: THREE.accumulate(np.ones(3), integers),
        lambda: THREE.unpack(np.ones(3), integers),
        lambda: THREE.pack(integers),
        lambda: THREE.copy(np.ones(3), out=integers),
        lambda: sp.unpack_batch([(THREE, np.ones(3), integers)]),
    ]:
        with pytest.raises(sp.Error, match="holds int64 where the type has float64"):
            call()
    assert not integers.any()


def test_bytes_and_fair_readings_are_taken(tmp_path):
    values = np.arange(1.0, 4.0)
    targets = [bytearray(24), np.zeros(24, "u1"), np.zeros(2, "c16"), np.zeros(3, [("x", "f8")]), np.zeros((3, 1))]
    for target in [*targets, np.ma.zeros(3), np.memmap(tmp_path / "file", "f8", "w+", shape=3)]:
        assert memoryview(THREE.pack(values, out=target)).tobytes()[:24] == values.tobytes()
    assert sp.Datatype("uint8[24]").pack(values.view("u1")) == values.tobytes()
    assert THREE.pack(values, out=np.zeros(3, ">f8"), external32=True).tolist() == [1, 2, 3]
    assert sp.Datatype("float64[3, 4, fortran][0]").pack(np.asfortranarray(MATRIX)) == MATRIX[0].tobytes()


def test_a_missing_time_is_never_combined_in_silence():
    held, incoming = np.array([5, "NaT", 1], "m8[s]"), np.array([1, 2, 3], "m8[s]")
    layout = sp.from_array(held)
    for op in "sum", "max":
        for source, target in (incoming, held), (held, incoming):
            with pytest.raises(sp.Error, match="NaT"):
                layout.accumulate(source, target, op=op)
    layout.accumulate(incoming[:1], held, offset=0)
    with pytest.raises(sp.Error, match="NaT"):
        layout.accumulate(incoming[:1], held, offset=8)
    wanted = np.minimum(held, incoming)
    layout.accumulate(incoming, held, op="min")
    assert held.tobytes() == wanted.tobytes()

    records = np.array([(1, "NaT")], [("count", "i8"), ("took", "m8[s]")])
    with pytest.raises(sp.Error, match="NaT"):
        sp.from_array(records).accumulate(bytes(16), records)


def test_arrays_of_packed_and_derived_structures_move_whole():
    class Tight(ctypes.Structure):
        _pack_ = 1
        _fields_ = (("tag", ctypes.c_uint8), ("size", ctypes.c_uint32))

    class Base(ctypes.Structure):
        _fields_ = (("x", ctypes.c_double),)

    class Derived(Base):
        _fields_ = (("y", ctypes.c_double),)

    class Either(ctypes.Union):
        _fields_ = (("x", ctypes.c_double), ("i", ctypes.c_int32))

    for ctype in Tight, Tight * 3, Derived * 3, Derived * 2 * 3:
        data = bytes(range(ctypes.sizeof(ctype)))
        values = ctype.from_buffer_copy(data)
        assert sp.from_array(values).pack(values) == data
    with pytest.raises(TypeError, match="union"):
        sp.from_array((Either * 2)())


def test_an_immutable_array_is_not_written_whatever_its_capsule_says():
    values = np.arange(3.0)

    class Frozen(Exported, mmap.mmap):
        def __new__(cls, values):
            return mmap.mmap.__new__(cls, -1, values.nbytes, access=mmap.ACCESS_READ)

    described = Exported(values)
    described.__array_interface__ = {"data": (values.ctypes.data, True)}
    of_jax = type("ArrayImpl", (Exported,), {"__module__": "jaxlib._jax"})(values)
    for immutable in Frozen(values), described, of_jax:
        assert THREE.pack(immutable) == values.tobytes()
        with pytest.raises(sp.Error, match="read-only"):
            THREE.unpack(bytes(24), immutable)
    assert values.tolist() == [0, 1, 2]
    THREE.unpack(bytes(24), Exported(values))
    assert not values.any()


def test_a_tensor_is_described_on_its_own_gpu_with_no_stream(monkeypatch):
    current, exports = [0], []

    @contextmanager
    def device(number):
        current.append(number)
        yield
        current.pop()

    class Tensor(Exported):
        __module__ = "torch"
        is_negated = False

        def is_neg(self):
            return self.is_negated

        def __dlpack_device__(self):
            return 2, 1

        def __dlpack__(self, stream=None):
            exports.append((current[-1], stream))
            return self.values.__dlpack__()

    monkeypatch.setitem(sys.modules, "torch", types.SimpleNamespace(cuda=types.SimpleNamespace(device=device)))
    tensor = Tensor(MATRIX.T)
    assert sp.from_array(tensor) == sp.from_array(MATRIX.T) and exports == [(1, -1)]
    tensor.is_negated = True
    with pytest.raises(sp.Error, match="resolve_neg"):
        sp.from_array(tensor)
