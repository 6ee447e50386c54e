"""Making types, and what is refused."""

import array
import ctypes
import doctest
import pickle
import subprocess
import sys
import threading
from xml.etree import ElementTree

import numpy as np
import pytest

import stridepack as sp

CONSTRUCTED = [
    ("contiguous", 3, "int16"),
    ("vector", 3, 2, -4, "float64"),
    ("hvector", 3, 2, 20, "float32"),
    ("indexed", [2, 1], [5, 0], "int32"),
    ("hindexed", [2, 1], [40, 0], "int32"),
    ("indexed_block", 2, [5, 0], "complex64"),
    ("hindexed_block", 2, [48, 0], "double_int"),
    ("struct", [1, 2], [0, 8], ["char", "float64"]),
    ("subarray", [4, 5], [2, 3], [1, 1], "fortran", "uint8"),
    ("darray", 4, 1, [9, 2, 6], ["cyclic", "none", "block"], [2, -1, -1], [2, 1, 2], "c", "int32"),
    ("resized", -4, 12, "int32"),
    ("dup", "vector(2, 1, 3, int8)"),
]


@pytest.mark.parametrize("call", CONSTRUCTED, ids=lambda call: call[0])
def test_constructors_take_the_notations_arguments(call):
    name, *arguments = call
    datatype = getattr(sp, name)(*arguments)
    assert str(datatype) == f"{name}({str(arguments)[1:-1]})".replace("'", "")
    assert {pickle.loads(pickle.dumps(datatype)), sp.Datatype(str(datatype))} == {datatype}
    assert datatype != sp.contiguous(2, datatype)


def test_a_pickle_of_the_first_format_opens():
    stored = bytes.fromhex(
        "80049554000000000000008c107374726964657061636b2e5f636f7265948c07726573746f7265949394432053504b440100"
        "080804020000010575696e743804000503030102010032bd9aee944b015d944b034b028694618694869452942e"
    )
    assert pickle.loads(stored).pack(np.arange(6, dtype="u1")[::2]) == b"\0\2\4"


def test_any_buffer_with_counts_origins_and_no_hidden_copy():
    pairs, out = sp.resized(0, 3, "contiguous(2, byte)"), memoryview(bytearray(6))
    assert pairs.pack(b"-ab-cd", 2, origin=1, out=out) is out and out == b"abcd\0\0"
    target = array.array("b", [0] * 6)
    pairs.unpack(b"\1\2\3\4", target, np.int64(2))
    assert target.tolist() == [1, 2, 0, 3, 4, 0]
    every_other = memoryview(b"a-b-c")[::2]
    assert sp.from_array(every_other).pack(every_other) == b"abc"
    assert sp.indexed_block(1, np.array([2, 0]), "byte").pack((ctypes.c_char * 3)(*b"abc")) == b"ca"


def test_copy_between_layouts():
    matrix, column = np.arange(6.0).reshape(3, 2), np.ones(3)
    first = sp.Datatype("float64[3, 2][:, 0]")
    first.copy(matrix, out=column, out_type=sp.Datatype("float64"), out_count=3, op="sum")
    first.copy(matrix, out=matrix, out_origin=8)
    assert column.tolist() == [1, 3, 5] and matrix.tolist() == [[0, 0], [2, 2], [4, 4]]


def test_ctypes_structures():
    class Inner(ctypes.BigEndianStructure):
        _pack_ = 1
        _layout_ = "ms"
        _fields_ = (("a", ctypes.c_uint8), ("b", ctypes.c_uint16))

    class Base(ctypes.Structure):
        _fields_ = (("tag", ctypes.c_char), ("next", ctypes.c_void_p))

    class Outer(Base):
        _fields_ = (("inner", Inner * 2), ("weight", ctypes.c_double), ("bits", ctypes.c_int, 3))

    datatype = sp.from_ctypes(Outer, skip=["next", "bits"])
    value = Outer(b"t", 99, (Inner(1, 2), Inner(3, 4)), 0.5, 1)
    assert datatype.extent == ctypes.sizeof(Outer)
    assert datatype.pack(value, external32=True) == b"t\1\0\2\3\0\4" + np.array(0.5, ">f8").tobytes()
    with pytest.raises(TypeError, match=r"next is a pointer.*skip=\['next'\]"):
        sp.from_ctypes(Outer)
    with pytest.raises(TypeError, match="bits is a bit-field"):
        sp.from_ctypes(Outer, skip="next")
    with pytest.raises(sp.Error, match="no field 'nxt'"):
        sp.from_ctypes(Inner, skip=["nxt"])


def test_refusals_write_nothing():
    column, target = sp.Datatype("float64[4, 2][:, 0]"), np.zeros(8)
    objects, hidden = np.array([None] * 8), np.zeros(8, [("x", "f8"), ("o", "O")])
    refusals = [
        (sp.Error, "read-only", lambda: column.unpack(np.ones(4), bytes(64))),
        (sp.Error, "read-only", lambda: column.pack(target, out=bytes(32))),
        (sp.Error, "packed buffer holds 24", lambda: column.unpack(np.ones(3), target)),
        (sp.Error, "packed buffer holds 24", lambda: column.pack(np.ones(8), out=target[:3])),
        (sp.Error, "memory covers 0..48", lambda: column.unpack(np.ones(4), target[:6])),
        (sp.Error, "memory covers", lambda: column.pack(target, 1 << 40)),
        (sp.Error, "strided view", lambda: column.unpack(np.ones(4), target[::-1])),
        (sp.Error, "lengths and strides", lambda: sp.from_array(target[1::2]).unpack(np.ones(4), target)),
        (
            sp.Error,
            r"shape \(8,\), strides \(8,\).* made for shape \(4,\)",
            lambda: sp.from_array(target[::2]).pack(target),
        ),
        (sp.Error, "no count or origin", lambda: sp.from_array(target).pack(target, 2)),
        (sp.Error, "not contiguous", lambda: column.pack(np.ones(8), out=target[::2])),
        (sp.Error, "source and the target overlap", lambda: column.unpack(target[2:6], target)),
        (sp.Error, "overlap", lambda: sp.vector(2, 1, 0, "float64").unpack(np.ones(2), target)),
        (sp.Error, "not an operation", lambda: column.accumulate(np.ones(4), target, op="add")),
        (sp.Error, "not defined", lambda: sp.from_dtype(">f8").accumulate(np.ones(1), target, 1)),
        (sp.Error, "vector", lambda: sp.Datatype("vectr(1, 1, 1, byte)")),
        (TypeError, "Python objects", lambda: column.unpack(np.ones(4), objects)),
        (TypeError, "Python objects", lambda: column.unpack(np.ones(4), memoryview(objects))),
        (TypeError, "Python objects", lambda: column.unpack(np.ones(4), (ctypes.py_object * 8)())),
        (TypeError, "Python objects", lambda: column.pack(hidden)),
        (TypeError, "Python objects", lambda: sp.from_dtype(hidden.dtype)),
        (TypeError, "not a buffer", lambda: column.pack([1.0] * 8)),
        (TypeError, "not a buffer", lambda: sp.from_array([1.0] * 8)),
        (TypeError, "pass the class", lambda: sp.from_ctypes(ctypes.c_int(1))),
        (TypeError, "from_dtype", lambda: sp.contiguous(2, np.dtype("f8"))),
    ]
    for kind, words, call in refusals:
        with pytest.raises(kind, match=words):
            call()
    assert not target.any() and objects.tolist() == [None] * 8


def test_other_threads_run_during_a_large_call():
    source, out, go, ran = np.ones(1 << 22), np.ones(1 << 21), threading.Event(), []
    datatype = sp.vector(1 << 21, 1, 2, "float64")
    thread = threading.Thread(target=lambda: go.wait() and ran.append(True))
    interval = sys.getswitchinterval()
    # This thread now gives way only where it releases the interpreter.
    sys.setswitchinterval(1000)
    try:
        thread.start()
        go.set()
        assert any(datatype.pack(source, out=out) is out and ran for _ in range(2000))
    finally:
        sys.setswitchinterval(interval)
        thread.join()


@pytest.mark.parametrize(
    ("notation", "pieces"),
    [("vector(3, 1, 2, int8)", 3), ("contiguous(0, int8)", 0), ("vector(10000000000, 1, 2, int8)", 2000)],
)
def test_a_type_draws_itself(notation, pieces):
    picture = ElementTree.fromstring(sp.Datatype(notation)._repr_svg_())
    assert sum(shape.get("fill", "").startswith("hsl") for shape in picture) == pieces
    assert notation in "".join(picture.itertext())


def test_the_example_runs_and_numpy_is_optional():
    assert doctest.testmod(sp) == (0, 2)
    script = "import sys, stridepack; stridepack.Datatype('byte').pack(b'a'); assert 'numpy' not in sys.modules"
    subprocess.run([sys.executable, "-c", script], check=True)
