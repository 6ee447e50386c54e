"""CPU tensors in the functions that stand in for NumPy's: a stand-in always, and PyTorch and JAX where installed."""

import numpy as np
import pytest

import stridepack as sp

VALUES = np.arange(120_000.0).reshape(300, 400) % 200


class Exported:
    """Another library's array, which has DLPack and nothing else."""

    def __init__(self, values, device=1):
        self.values, self.kind = values, device

    def __dlpack_device__(self):
        return self.kind, 0

    def __dlpack__(self, **options):
        return self.values.__dlpack__(**options)

    def __array_namespace__(self):
        return Exported

    @staticmethod
    def asarray(values):
        return Exported(values)


def test_any_library_with_dlpack_gives_and_gets_its_own_arrays():
    out = Exported(np.zeros((400, 300), "f4"))
    sp.copyto(out, Exported(VALUES.T))
    sp.add_at(out, Exported(np.array([0, 0])), 1)
    assert np.array_equal(out.values[1:], VALUES.T[1:]) and np.array_equal(out.values[0], VALUES.T[0] + 2)
    assert np.array_equal(sp.ascontiguousarray(Exported(VALUES.T), "i2").values, VALUES.T)
    assert np.array_equal(sp.take(Exported(VALUES), [5, -1], 0).values, VALUES[[5, -1]])
    assert np.array_equal(sp.stack([Exported(VALUES)] * 2, -1).values, np.stack([VALUES] * 2, -1))
    with pytest.raises(ValueError, match="read-only"):
        sp.copyto(Exported(np.broadcast_to(VALUES, VALUES.shape)), -VALUES)


def test_what_a_gpu_cannot_do_is_refused():
    on_gpu = Exported(np.zeros(3), device=2)
    for call in [
        lambda: sp.copyto(on_gpu, VALUES[0, :3]),
        lambda: sp.take(on_gpu, [0]),
        lambda: sp.add_at(on_gpu, [0], 1),
    ]:
        with pytest.raises(sp.Error, match="GPU"):
            call()
    assert not on_gpu.values.any()


@pytest.fixture
def torch():
    return pytest.importorskip("torch", reason="PyTorch is not installed")


def test_pytorchs_casts_are_matched(torch):
    dtypes = [torch.bool, torch.uint8, torch.int16, torch.int64, torch.float16, torch.bfloat16, torch.float32]
    for shape in (3, 5), (300, 400):
        values = torch.rand(shape, generator=torch.manual_seed(0)) * 100
        for source in (values.to(each).T for each in dtypes):
            for dtype in [*dtypes, torch.float64, torch.complex64]:
                made, out = sp.ascontiguousarray(source, dtype), torch.zeros(source.shape, dtype=dtype)
                sp.copyto(out, source, "unsafe")
                assert made.is_contiguous() and made.dtype == dtype and made.equal(source.to(dtype)) and out.equal(made)
    assert sp.ascontiguousarray(values) is values


@pytest.mark.parametrize("name", ["float32", "bfloat16"])
def test_pytorchs_rows_and_joins_are_matched(torch, name):
    table, at = torch.from_numpy(VALUES).to(getattr(torch, name)), torch.tensor([7, 0, 7])
    assert sp.take(table, at, 0).equal(table[at]) and sp.take(table, 3).equal(table[0, 3])
    for parts in [table, -table], [table[:2], table[2:4]]:
        assert sp.stack(parts, -1).equal(torch.stack(parts, -1)) and sp.concatenate(parts).equal(torch.cat(parts))
    wanted = table.index_add(0, at, torch.ones_like(table[:3]))
    sp.add_at(table, at, 1)
    assert table.equal(wanted)
    sp.copyto(table, 2.5, where=table > 100)
    assert table.equal(wanted.masked_fill(wanted > 100, 2.5))
    assert sp.indexed_block(1, at, "int8") == sp.indexed_block(1, [7, 0, 7], "int8")
    with pytest.raises(IndexError):
        sp.add_at(table, [300], 1)


def test_what_a_tensor_means_beyond_its_bytes_is_honoured(torch):
    weights, saved = torch.ones(3, requires_grad=True), torch.ones(3)
    loss = (weights * saved).sum()
    sp.copyto(saved, np.zeros(3, "f4"))
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()
    for odd in weights, torch.ones(3, dtype=torch.complex64).conj(), torch.ones(3).to_sparse():
        with pytest.raises(BufferError):
            sp.ascontiguousarray(odd)
    with pytest.raises(sp.Error, match="bfloat16"):
        sp.stack([saved, saved.bfloat16()])


def test_jaxs_arrays_are_read_and_never_written():
    jnp = pytest.importorskip("jax.numpy", reason="JAX is not installed")
    array = jnp.asarray(VALUES, jnp.bfloat16)
    for made, wanted in [
        (sp.ascontiguousarray(array, "f4"), array.astype("f4")),
        (sp.take(array, jnp.array([4, 2]), 1), array[:, jnp.array([4, 2])]),
        (sp.stack([array, array], -1), jnp.stack([array, array], -1)),
    ]:
        assert type(made) is type(array) and made.dtype == wanted.dtype and (made == wanted).all()
    with pytest.raises(ValueError, match="read-only"):
        sp.copyto(array, VALUES)
    with pytest.raises(ValueError, match="read-only"):
        sp.add_at(array.astype("f4"), [0], 1)


def test_a_batch_follows_a_tensor_whose_memory_has_moved(torch):
    tensor, out = torch.zeros(4), torch.zeros(4)
    batch = sp.Batch([(sp.from_array(tensor), tensor, out)])
    tensor.set_(torch.arange(4.0))
    version = out._version
    batch.pack()
    assert out.tolist() == [0, 1, 2, 3] and out._version > version
