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


def test_dtype_casts_in_both_directions_and_warns_of_overflow(run):
    array = filled((30, 40), ">f8")
    np.save("in.npy", array)
    for name, dtype in ("float32", "f4"), (">i2", ">i2"), ("<f8", "<f8"), ("u1", "u1"), ("bool", "?"):
        assert not run("pack", ".T", "in.npy", "out.npy", "--dtype", name) and same("out.npy", array.T.astype(dtype))
    assert run("pack", "[2]", "in.npy", "-", "--dtype", "int16") == array[2].astype("i2").tobytes()
    np.save("row.npy", -np.arange(40, dtype="i2"))
    assert "add --dtype int16" in run("unpack", "[2]", "row.npy", "in.npy", status=2)
    assert not run("unpack", "[2]", "-", "in.npy", "--dtype", "int16", stdin=Path("row.npy").read_bytes())
    array[2] = -np.arange(40)
    assert same("in.npy", array)
    assert "outside the range of uint8" in run("pack", "[2]", "in.npy", "out.npy", "--dtype", "u1")
    assert not np.load("out.npy").any()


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
    assert "no .npy header" in run("pack", "struct([1, 1], [0, 4], [int32, float32])", "raw", "out.npy")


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
        ("several.npz", "not a .npy file"),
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
