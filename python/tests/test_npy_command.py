"""The command on `.npy` files that NumPy writes and reads."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

COMMAND = Path(sys.executable).with_name("stridepack")


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*words, status=0, stdin=None):
        done = subprocess.run([COMMAND, *words], capture_output=True, input=stdin, check=False, timeout=60)
        assert done.returncode == status, done.stderr
        return done.stdout if words[3] == "-" else done.stderr.decode()

    return run


def filled(shape, dtype):
    dtype = np.dtype(dtype)
    if dtype.names:
        records = np.zeros(shape, dtype)
        records[dtype.names[1]] = np.random.default_rng(0).random(records[dtype.names[1]].shape)
        return records
    return np.random.default_rng(0).integers(0, 120, shape, "u1").astype(dtype)


def same(path, wanted):
    found = np.load(path)
    return (found.dtype, found.shape) == (wanted.dtype, wanted.shape) and found.tobytes() == wanted.tobytes()


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", ["f4", ">i2", "?", "c16", "S3", "g", np.dtype("u1,f8", align=True)], ids=str)
def test_a_selection_is_numpys_in_both_directions(run, dtype, order):
    array = np.asarray(filled((5, 6, 7), dtype), order=order)
    np.save("in.npy", array)
    for selection in "[...]", ".T", "[:, :, 3].T", "[1:, ::-2][0].transpose(1, 0)[2:]", "[1, 2, 3, ...]", "[:0]":
        wanted = eval("array" + selection)
        assert not run("pack", selection, "in.npy", "out.npy")
        assert np.load("out.npy").dtype == array.dtype and np.array_equal(np.load("out.npy"), wanted)
        for packed_order in "CF":
            np.save("packed.npy", np.asarray(wanted, order=packed_order))
            np.save("target.npy", blank := np.zeros_like(array))
            assert not run("unpack", selection, "packed.npy", "target.npy")
            eval("blank" + selection)[...] = wanted
            assert np.array_equal(np.load("target.npy"), blank)


def test_records_scalars_and_later_versions_of_the_format(run):
    records = filled((3, 4), np.dtype([("名", "U3"), ("size", ">f4", (2, 2)), ("when", "M8[s]")]))
    with open("in.npy", "wb") as file:
        np.lib.format.write_array(file, records, version=(3, 0))
    assert not run("pack", ".T", "in.npy", "out.npy") and same("out.npy", records.T)
    np.save("in.npy", np.float64(2.5))
    assert not run("pack", "[...]", "in.npy", "out.npy", "--dtype", "f2") and same("out.npy", np.array(2.5, "f2"))


def test_dtype_casts_in_both_directions(run):
    array = filled((30, 40), ">f8")
    np.save("in.npy", array)
    for name, dtype in ("float32", "f4"), (">i2", ">i2"), ("<f8", "<f8"), ("u1", "u1"):
        assert not run("pack", ".T", "in.npy", "out.npy", "--dtype", name) and same("out.npy", array.T.astype(dtype))
    assert run("pack", "[2]", "in.npy", "-", "--dtype", "int16") == array[2].astype("i2").tobytes()
    np.save("row.npy", -np.arange(40, dtype="i2"))
    assert "add --dtype int16" in run("unpack", "[2]", "row.npy", "in.npy", status=2)
    assert not run("unpack", "[2]", "-", "in.npy", "--dtype", "int16", stdin=Path("row.npy").read_bytes())
    array[2] = -np.arange(40)
    assert same("in.npy", array)


@pytest.mark.parametrize(
    ("values", "dtype", "clipped"),
    [
        (np.int32([-200, 300, 5]), "i1", [-128, 127, 5]),
        (np.uint64([2**64 - 1, 0, 5]), "i8", [2**63 - 1, 0, 5]),
        (np.int8([-1, 0, 5]), "u8", [0, 0, 5]),
        (np.array([1e6, np.nan, -2.5], ">f8"), "i2", [32767, 0, -2]),
        (np.array([-1e6, np.inf, 2.5]), "f2", [-65504, np.inf, 2.5]),
        (np.array([1 + 2j, 3, 4]), "f8", [1, 3, 4]),
        (np.array([0.5, 0, 1]), "?", [1, 0, 1]),
    ],
)
def test_a_value_that_does_not_fit_is_refused_or_clipped(run, values, dtype, clipped):
    np.save("in.npy", values)
    np.save("target.npy", zeros := np.zeros(3, dtype))
    unpack = ["unpack", "[...]", "in.npy", "target.npy", "--dtype", values.dtype.name]
    assert "--clip" in run("pack", "[...]", "in.npy", "out.npy", "--dtype", dtype, status=2)
    assert run("pack", "[...]", "in.npy", "-", "--dtype", dtype, status=2) == b""
    assert "was not written" in run(*unpack, status=2)
    assert same("target.npy", zeros) and not Path("out.npy").exists()
    assert not run(*unpack, "--clip") and same("target.npy", np.array(clipped, dtype))


def test_full_notation_reaches_the_array_of_a_npy_file_and_must_agree_with_it(run):
    np.save("in.npy", array := filled((3, 4), "f4"))
    np.savez("in.npz", array)
    assert run("pack", "float32[3, 4][:, 1]", "in.npy", "-") == array[:, 1].tobytes()
    assert run("pack", "byte[6]", "in.npy", "-", "--offset", "0") == b"\x93NUMPY"
    for notation, name, cause in [
        ("int32[3, 4][:, 1]", "in.npy", "holds float32"),
        ("float32[4, 3][:, 1]", "in.npy", "shape"),
        ("float32[3, 4, fortran][:, 1]", "in.npy", "order"),
        ("hindexed([3], [128], float32)", "in.npy", "--offset 128"),
        ("float32", "in.npy", "exactly 12 items"),
        ("float32[3, 4][:, 1]", "in.npz", "archive"),
    ]:
        assert cause in run("unpack", notation, "-", name, stdin=bytes(12), status=2)
    assert same("in.npy", array)


@pytest.mark.parametrize(
    "descr",
    ["d", ">H", "single", "int", "=c8", "S3", "datetime64[25ms]", "i2, (2,)>f4", [(("T", "t"), "U2", 2)]],
    ids=str,
)
def test_any_spelling_of_a_dtype_is_read(run, descr):
    with open("in.npy", "wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": descr, "fortran_order": False, "shape": (2, 3)})
        file.write(bytes([65, 0, 0, 0, 66, 0, 0, 0, 67, 0, 0, 0] * 9))
    assert not run("pack", ".T", "in.npy", "out.npy") and same("out.npy", np.load("in.npy").T)


def test_a_raw_file_gets_a_header_with_the_notations_shape(run):
    array = filled((4, 5, 6), "f4")
    array.tofile("raw")
    for notation, count, wanted in [
        ("float32[4, 5, 6][:, 1].T", 1, array[:, 1].T),
        ("float32[6, 5, fortran][1:3]", 4, array.T[1:3]),
        ("contiguous(6, float32)[5][::2]", 4, array[:, ::2]),
        ("vector(4, 1, 30, float32)", 1, array[:, 0, 0]),
    ]:
        assert not run("pack", notation, "raw", "out.npy", "--count", str(count)) and same("out.npy", wanted)
        assert not run("unpack", notation, "out.npy", "raw", "--count", str(count))
    assert Path("raw").read_bytes() == array.tobytes()
    assert "NumPy can load" in run(
        "pack", "struct([1, 1], [0, 4], [int32, float32])", "raw", "out.npy", "--count", "1", status=2
    )


@pytest.mark.parametrize(
    ("shape", "selection"),
    [
        ((3001, 3503), "[:, ::-1].T"),
        ((3001, 3503), "[:, ::2].T"),
        ((130, 250, 301), "[:, ::-1, 1:].transpose(2, 0, 1)"),
        ((1500, 1900, 3), ".transpose(1, 0, 2)"),
    ],
)
def test_a_transpose_of_several_blocks(run, shape, selection):
    array = np.arange(np.prod(shape), dtype="u4").reshape(shape)
    np.save("in.npy", array)
    assert not run("pack", selection, "in.npy", "out.npy") and same("out.npy", eval("array" + selection))
    assert not run("pack", selection, "in.npy", "out.npy", "--dtype", "f8")
    np.save("in.npy", blank := np.zeros_like(array))
    assert not run("unpack", selection, "out.npy", "in.npy", "--dtype", "f8")
    eval("blank" + selection)[...] = eval("array" + selection)
    assert same("in.npy", blank)


def test_a_file_that_cannot_be_used_is_named_and_nothing_is_written(run):
    np.save("good.npy", np.zeros((3, 4)))
    np.save("objects.npy", np.array([None]))
    np.save("turned.npy", np.ones((4, 3)))
    np.savez("several.npz", a=np.zeros(3))
    whole = Path("good.npy").read_bytes()
    Path("short.npy").write_bytes(whole[:-8])
    Path("cut.npy").write_bytes(whole[:40])
    Path("garbled.npy").write_bytes(whole.replace(b"descr", b"de\ncr"))
    Path("deep.npy").write_bytes(b"\x93NUMPY\1\0\0\x40" + b"(" * 0x4000)
    for name, cause in [
        ("objects.npy", "pickled"),
        ("several.npz", "archive"),
        ("short.npy", "shorter than its header"),
        ("cut.npy", "ends inside"),
        ("garbled.npy", "header cannot be read"),
        ("deep.npy", "limit"),
    ]:
        message = run("pack", ".T", name, "out.npy", status=2)
        assert name in message and cause in message
    assert "shape [3, 4]" in run("pack", "[7]", "good.npy", "out.npy", status=2)
    assert "--offset" in run("pack", "[0]", "good.npy", "out.npy", "--offset", "8", status=2)
    assert "can be cast" in run("pack", "[0]", "good.npy", "out.npy", "--dtype", "char", status=2)
    assert "shape [4, 3]" in run("unpack", "[...]", "turned.npy", "good.npy", status=2)
    assert not Path("out.npy").exists() and Path("good.npy").read_bytes() == whole
