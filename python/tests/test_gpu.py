"""Other libraries' arrays. The mock driver's streams run only when something waits for them."""

import ctypes
import os
import subprocess
import sys
import types
from pathlib import Path

import numpy as np
import pytest

import stridepack as sp

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "crates/stridepack-mpi/tests"))
from hosts import MOCK_CUDA  # noqa: E402

IS_REAL = bool(os.environ.get("STRIDEPACK_TEST_GPU"))
GRID = np.arange(6 * 40 * 50, dtype=np.float32).reshape(6, 40, 50)


@pytest.fixture(scope="module")
def cuda():
    if IS_REAL:
        pytest.skip("it needs the mock driver")
    driver, context = ctypes.CDLL(str(MOCK_CUDA)), ctypes.c_void_p()
    driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
    driver.cuCtxSetCurrent(context)
    return driver


def managed(cuda, values):
    address = ctypes.c_size_t()
    assert cuda.cuMemAllocManaged(ctypes.byref(address), ctypes.c_size_t(values.nbytes), 1) == 0
    array = np.frombuffer((ctypes.c_byte * values.nbytes).from_address(address.value), values.dtype)
    array[:] = values.ravel()
    return array.reshape(values.shape)


def new_stream(cuda):
    stream = ctypes.c_size_t()
    assert cuda.cuStreamCreate(ctypes.byref(stream), 1) == 0
    return stream.value


class ByInterface:
    def __init__(self, array, stream=None):
        self.__cuda_array_interface__ = array.__array_interface__ | {"stream": stream}


class ByDlpack:
    def __init__(self, array, device=2):
        self.array, self.kind, self.streams = array, device, []

    def __dlpack_device__(self):
        return self.kind, 0

    def __dlpack__(self, stream=None, **options):
        self.streams.append(stream)
        return self.array.__dlpack__(**options)


class ByOldDlpack(ByDlpack):
    def __dlpack__(self, stream=None):
        return self.array.__dlpack__()


@pytest.mark.parametrize("wrap", [ByInterface, ByDlpack, ByOldDlpack])
def test_each_call_on_each_protocol(cuda, wrap):
    grid, wanted, pick = managed(cuda, GRID), GRID.copy(), lambda array: array[1:, ::-1, 3:].transpose(0, 2, 1)
    view, packed = wrap(pick(grid)), managed(cuda, np.zeros(pick(GRID).size, np.float32))
    datatype = sp.from_array(view)
    assert datatype == sp.from_array(pick(GRID))
    datatype.pack(view, out=wrap(packed))
    assert np.array_equal(packed, pick(GRID).ravel())
    datatype.accumulate(wrap(packed), view)
    pick(wanted)[:] *= 2
    assert np.array_equal(grid, wanted)
    datatype.pack_range(view, 40, out=wrap(packed[:5]))
    assert np.array_equal(packed[:5], pick(wanted).ravel()[10:15])
    datatype.unpack(wrap(packed), view)
    datatype.unpack_range(wrap(packed[:2]), view, 400)
    assert np.array_equal(pick(grid).ravel(), np.concatenate([packed[:100], packed[:2], packed[102:]]))
    sp.from_array(grid[0]).copy(wrap(grid[0]), out=wrap(grid[1]))
    assert np.array_equal(grid[1], GRID[0])


def test_a_batch(cuda):
    grid, faces = managed(cuda, GRID), [np.s_[0], np.s_[1:, 0], np.s_[1:, 1:, 0]]
    for wrap in (ByDlpack, np.asarray):
        packed = [managed(cuda, np.zeros(GRID[face].size, np.float32)) for face in faces]
        regions = [(sp.from_array(grid[at]), wrap(grid[at]), wrap(out)) for at, out in zip(faces, packed, strict=True)]
        sp.pack_batch(regions)
        assert all(np.array_equal(out, GRID[face].ravel()) for face, out in zip(faces, packed, strict=True))
        grid[0] = grid[:, 0] = grid[:, :, 0] = -1
        sp.unpack_batch((datatype, out, view) for datatype, view, out in regions)
        assert np.array_equal(grid, GRID)


def test_streams_are_honoured(cuda, monkeypatch):
    column, stream = sp.Datatype("float32[6, 40, 50][:, 0, 0]"), new_stream(cuda)
    grid, wanted = managed(cuda, GRID), GRID[:, 0, 0]

    def is_ordered_on(stream, packed):
        was_waiting = not packed.any()
        return cuda.cuStreamSynchronize(ctypes.c_size_t(stream)) == 0 and was_waiting and np.array_equal(packed, wanted)

    packed, source = managed(cuda, np.zeros(6, np.float32)), ByDlpack(grid)
    column.pack(source, out=ByDlpack(packed), stream=types.SimpleNamespace(__cuda_stream__=lambda: (0, stream)))
    assert source.streams == [stream] and is_ordered_on(stream, packed)

    # The data is still on its way in one stream, and the result is wanted in another.
    late, other, packed[:] = managed(cuda, np.zeros_like(GRID)), new_stream(cuda), 0
    cuda.cuMemcpyAsync(*map(ctypes.c_size_t, (late.ctypes.data, grid.ctypes.data, grid.nbytes, stream)))
    column.pack(ByInterface(late, stream), out=ByInterface(packed, other))
    assert is_ordered_on(other, packed)

    tensor, torch = type("Tensor", (ByDlpack,), {"__module__": "torch", "device": 0}), types.ModuleType("torch")
    torch.cuda = types.SimpleNamespace(current_stream=lambda _: types.SimpleNamespace(cuda_stream=stream))
    torch.uint8, torch.empty = np.uint8, lambda size, dtype, device: tensor(managed(cuda, np.zeros(size, dtype)))
    monkeypatch.setitem(sys.modules, "torch", torch)
    assert is_ordered_on(stream, column.pack(tensor(grid)).array.view(np.float32))


def test_refusals(cuda):
    grid, column = managed(cuda, GRID), sp.Datatype("float32[6, 40, 50][:, 0, 0]")
    out, frozen = managed(cuda, np.zeros(6, np.float32)), managed(cuda, np.zeros(6, np.float32))
    frozen.flags.writeable = False
    for options, cause in [
        ({"out": bytearray(24)}, "not in device, managed or pinned memory"),
        ({"out": ByInterface(out[:5])}, "holds 20"),
        ({"out": ByInterface(frozen)}, "read-only"),
        ({"out": ByDlpack(frozen)}, "read-only"),
        ({"out": ByDlpack(out, device=10)}, "not CUDA's"),
        ({"out": ByInterface(out), "external32": True}, "external32"),
        ({}, "pass `out`"),
    ]:
        with pytest.raises(sp.Error, match=cause):
            column.pack(ByInterface(grid), **options)
    assert not out.any() and not frozen.any()


def test_host_memory_by_dlpack_needs_no_driver():
    program = """if True:
        import numpy, stridepack
        class Tensor:
            __dlpack_device__ = lambda _: (1, 0)
            __dlpack__ = staticmethod(numpy.arange(6, dtype="u1")[::2].__dlpack__)
        assert stridepack.from_array(Tensor()).pack(Tensor()) == bytes([0, 2, 4])
        try:
            stridepack.Datatype("byte").pack(b"a", out=bytearray(1), stream=0)
        except stridepack.Error as error:
            print(error, "libcuda" in open("/proc/self/maps").read())"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).endswith("start CUDA first False\n")


@pytest.mark.skipif(not IS_REAL, reason="it needs a GPU; see scripts/test-gpu")
@pytest.mark.parametrize("name", ["cupy", "torch"])
def test_on_a_real_gpu(name):
    library = pytest.importorskip(name)
    stream = library.cuda.Stream()
    with stream if name == "cupy" else library.cuda.stream(stream):
        grid = library.asarray(GRID, **({} if name == "cupy" else {"device": "cuda"})) + 1
        face = sp.from_array(grid[:, 1:, 7])
        packed = face.pack(grid[:, 1:, 7])
        face.unpack(packed, grid[:, 1:, 0])
        assert packed.view(library.float32).tolist() == (GRID[:, 1:, 7] + 1).ravel().tolist()
        assert grid[:, 1:, 0].tolist() == grid[:, 1:, 7].tolist()
