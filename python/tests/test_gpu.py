"""Other libraries' arrays. The mock driver's streams run only when something waits for them."""

import ctypes
import os
import subprocess
import sys
import types
from pathlib import Path

import numpy as np
import pytest
from mock_gpu import Driver, stand_in_for_cupy

import stridepack as sp

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "crates/stridepack-mpi/tests"))
from hosts import MOCK_CUDA  # noqa: E402

IS_REAL = bool(os.environ.get("STRIDEPACK_TEST_GPU"))
GRID = np.arange(6 * 40 * 50, dtype=np.float32).reshape(6, 40, 50)


@pytest.fixture(scope="module")
def cuda():
    if IS_REAL:
        pytest.skip("it needs the mock driver")
    return Driver(MOCK_CUDA)


@pytest.fixture(params=["cupy", "torch"] if IS_REAL else ["stand-in"])
def library(request):
    """A library's `asarray` for the GPU, and the reverse, on a stream that is not the default."""
    if request.param == "stand-in":
        cupy = stand_in_for_cupy(request.getfixturevalue("cuda"))
        yield cupy.asarray, cupy.ndarray.get
        del sys.modules["cupy"]
    elif request.param == "cupy":
        cupy = pytest.importorskip("cupy")
        with cupy.cuda.Stream(non_blocking=True):
            yield cupy.asarray, cupy.asnumpy
    else:
        torch = pytest.importorskip("torch")
        with torch.cuda.stream(torch.cuda.Stream()):
            yield lambda values: torch.asarray(values, device="cuda"), lambda tensor: tensor.cpu().numpy()


@pytest.fixture
def cupy(cuda):
    yield stand_in_for_cupy(cuda)
    del sys.modules["cupy"]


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
    grid, wanted, pick = cuda.managed(GRID), GRID.copy(), lambda array: array[1:, ::-1, 3:].transpose(0, 2, 1)
    view, packed = wrap(pick(grid)), cuda.managed(np.zeros(pick(GRID).size, np.float32))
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
    grid, faces = cuda.managed(GRID), [np.s_[0], np.s_[1:, 0], np.s_[1:, 1:, 0]]
    for wrap in (ByDlpack, np.asarray):
        packed = [cuda.managed(np.zeros(GRID[face].size, np.float32)) for face in faces]
        regions = [(sp.from_array(grid[at]), wrap(grid[at]), wrap(out)) for at, out in zip(faces, packed, strict=True)]
        sp.pack_batch(regions)
        assert all(np.array_equal(out, GRID[face].ravel()) for face, out in zip(faces, packed, strict=True))
        grid[0] = grid[:, 0] = grid[:, :, 0] = -1
        sp.unpack_batch((datatype, out, view) for datatype, view, out in regions)
        assert np.array_equal(grid, GRID)


def test_streams_are_honoured(cuda, monkeypatch):
    column, stream = sp.Datatype("float32[6, 40, 50][:, 0, 0]"), cuda.new_stream()
    grid, wanted = cuda.managed(GRID), GRID[:, 0, 0]

    def is_ordered_on(stream, packed):
        was_waiting = not packed.any()
        cuda.synchronize(stream)
        return was_waiting and np.array_equal(packed, wanted)

    packed, source = cuda.managed(np.zeros(6, np.float32)), ByDlpack(grid)
    column.pack(source, out=ByDlpack(packed), stream=types.SimpleNamespace(__cuda_stream__=lambda: (0, stream)))
    assert source.streams == [stream] and is_ordered_on(stream, packed)

    # The data is still on its way in one stream, and the result is wanted in another.
    late, other, packed[:] = cuda.managed(np.zeros_like(GRID)), cuda.new_stream(), 0
    cuda.calls.cuMemcpyAsync(*map(ctypes.c_size_t, (late.ctypes.data, grid.ctypes.data, grid.nbytes, stream)))
    column.pack(ByInterface(late, stream), out=ByInterface(packed, other))
    assert is_ordered_on(other, packed)

    tensor, torch = type("Tensor", (ByDlpack,), {"__module__": "torch", "device": 0}), types.ModuleType("torch")
    torch.cuda = types.SimpleNamespace(current_stream=lambda _: types.SimpleNamespace(cuda_stream=stream))
    torch.uint8, torch.empty = np.uint8, lambda size, dtype, device: tensor(cuda.managed(np.zeros(size, dtype)))
    monkeypatch.setitem(sys.modules, "torch", torch)
    assert is_ordered_on(stream, column.pack(tensor(grid)).array.view(np.float32))


def test_refusals(cuda):
    grid, column = cuda.managed(GRID), sp.Datatype("float32[6, 40, 50][:, 0, 0]")
    out, frozen = cuda.managed(np.zeros(6, np.float32)), cuda.managed(np.zeros(6, np.float32))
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


def test_a_face_is_packed_into_a_new_array_of_the_same_library(library):
    to_gpu, to_host = library
    grid = to_gpu(GRID)
    face = sp.from_array(grid[:, 1:, 7])
    packed = face.pack(grid[:, 1:, 7])
    face.unpack(packed, grid[:, 1:, 0])
    assert type(packed) is type(grid) and to_host(packed).tobytes() == GRID[:, 1:, 7].tobytes()
    assert np.array_equal(to_host(grid)[:, 1:, 0], GRID[:, 1:, 7])


def test_copies_and_casts_follow_numpy(library):
    to_gpu, to_host = library
    grid, halves = to_gpu(GRID), to_gpu(np.zeros((6, 20, 50), "f2"))
    sp.copyto(halves, grid[:, ::2])
    assert np.array_equal(to_host(halves), GRID[:, ::2].astype("f2"))
    sp.copyto(halves, grid[0, 3])
    assert np.array_equal(to_host(halves), np.broadcast_to(GRID[0, 3], (6, 20, 50)))
    sp.copyto(grid[1:], grid[:-1])
    assert np.array_equal(to_host(grid)[1:], GRID[:-1])
    for source, casting in [(grid[:, ::2], "safe"), (grid, "unsafe")]:
        with pytest.raises((TypeError, ValueError)):
            sp.copyto(halves, source, casting)

    assert sp.ascontiguousarray(grid) is grid
    for dtype in (None, "i2", np.complex128):
        result, wanted = sp.ascontiguousarray(grid[..., 1], dtype), np.ascontiguousarray(to_host(grid)[..., 1], dtype)
        assert type(result) is type(grid) and to_host(result).dtype == wanted.dtype
        assert np.array_equal(to_host(result), wanted)

    singles, column = to_gpu(np.zeros(6, "i4")), sp.Datatype("float32[6, 40, 50][:, 0, 9]")
    column.cast(grid, out=singles, out_type=sp.Datatype("int32"))
    assert np.array_equal(to_host(singles), to_host(grid)[:, 0, 9])


def test_a_scaling_has_the_bits_of_the_cpu(library):
    to_gpu, to_host = library
    source, wanted = (GRID[0] / 7 + 1j * GRID[1]).astype("c8"), (GRID[2, :, :25] / 3).astype("c8")
    target = to_gpu(wanted)
    sp.scale(target, to_gpu(source)[:, ::2], 0.3 - 2j, 1.5, conjugate=True)
    sp.scale(wanted, source[:, ::2], 0.3 - 2j, 1.5, conjugate=True)
    assert to_host(target).tobytes() == wanted.tobytes()


@pytest.mark.parametrize("is_list_on_gpu", [False, True])
def test_calls_with_indices(library, is_list_on_gpu):
    to_gpu, to_host = library
    place = (lambda indices: to_gpu(np.array(indices))) if is_list_on_gpu else list
    row, wanted, indices = sp.Datatype("float32[50]"), GRID[0].copy(), [7, -1, 7, 0]
    table = to_gpu(wanted)
    packed = row.pack_at(table, place(indices))
    assert to_host(packed).tobytes() == wanted[indices].tobytes()
    row.accumulate_at(packed, table, place(indices))
    row.unpack_at(packed, table, place([1, 2, 3, 1]))
    with pytest.raises(sp.Error, match="40"):
        row.unpack_at(packed, table, place([1, 2, 3, 40]))
    np.add.at(wanted, indices, GRID[0][indices])
    wanted[[1, 2, 3]] = GRID[0][[0, -1, 7]]
    assert np.array_equal(to_host(table), wanted)
    for unfit in (to_gpu(np.arange(8))[::2], to_gpu(np.zeros(4))):
        with pytest.raises(TypeError, match="contiguous integers"):
            row.pack_at(table, unfit)


def test_a_batch_is_run_again_on_new_values(library):
    to_gpu, to_host = library
    grid, faces = to_gpu(GRID), [np.s_[0], np.s_[1:, 0], np.s_[1:, 1:, 0]]
    packed = [to_gpu(np.zeros_like(GRID[face])) for face in faces]
    batch = sp.Batch((sp.from_array(grid[face]), grid[face], out) for face, out in zip(faces, packed, strict=True))
    for values in (GRID, -GRID):
        sp.copyto(grid, to_gpu(values))
        batch.pack()
        assert all(np.array_equal(to_host(out), values[face]) for face, out in zip(faces, packed, strict=True))
    sp.copyto(grid, to_gpu(GRID))
    batch.unpack()
    assert all(np.array_equal(to_host(grid)[face], -GRID[face]) for face in faces)


def test_cupy_calls_return_at_once_on_its_current_stream(cuda, cupy):
    grid, out = cupy.asarray(GRID), cupy.empty((6, 40), "f4")
    batch = sp.Batch([(sp.from_array(grid[..., 3]), grid[..., 3], out)])
    for call in (lambda: sp.copyto(out, grid[..., 3]), batch.pack):
        out.values[:], cupy.stream.ptr, before = 0, cuda.new_stream(), cuda.launches()
        call()
        assert cuda.launches() == before + 1 and not out.values.any()
        assert np.array_equal(out.get(), GRID[..., 3])


@pytest.mark.parametrize("has_dtype", [True, False])
def test_records_come_by_the_cuda_array_interface(cupy, has_dtype):
    records = np.zeros(9, np.dtype([("id", "i4"), ("x", "f8"), ("flag", "u1")], align=True))
    records["id"], records["x"], records["flag"] = np.arange(9), np.arange(9) / 3, 7
    on_gpu, out = cupy.asarray(records)[::2], cupy.empty(5 * 13, "u1")
    given = on_gpu if has_dtype else ByInterface(on_gpu.values)
    assert sp.from_array(given) == sp.from_array(records[::2])
    sp.from_array(given).pack(given, out=out)
    assert out.get().tobytes() == sp.from_array(records[::2]).pack(records[::2])
    assert np.array_equal(sp.ascontiguousarray(on_gpu).get(), records[::2])


def test_a_sum_of_times_is_refused_as_nat_cannot_be_seen(cupy):
    times = cupy.asarray(np.zeros(1, [("wait", "m8[s]")]))
    with pytest.raises(sp.Error, match="NaT"):
        sp.from_array(times).accumulate(cupy.empty(8, "u1"), times)
