"""`scale` against NumPy's arithmetic, on values whose results are exact."""

import numpy as np
import pytest

import stridepack as sp


def numbers(shape, dtype, seed):
    real, imaginary = np.random.default_rng(seed).integers(-99, 99, (2, *shape))
    return (real + 1j * imaginary if np.dtype(dtype).kind == "c" else real).astype(dtype)


@pytest.mark.parametrize("shape", [(), (0, 3), (5, 7), (300, 9, 130)])
@pytest.mark.parametrize("dtype", ["f4", "f8", "c8", "c16"])
@pytest.mark.parametrize(("alpha", "beta"), [(1, 0), (2.5, 0), (1, 1), (-2, 0.5), (0, 3)])
def test_a_transpose(shape, dtype, alpha, beta):
    src, dst = np.asarray(numbers(shape[::-1], dtype, 1)).T, np.asarray(numbers(shape, dtype, 2))
    alpha *= 1 - 2j if dtype[0] == "c" else 1
    wanted = alpha * src.conj() + beta * dst
    if beta == 0:
        dst[...] = np.nan
    sp.scale(dst, src, alpha, beta, conjugate=True)
    assert np.array_equal(dst, wanted)


def test_the_source_is_read_first():
    a = numbers((200, 200), "f8", 3)
    wanted = (a + a.T) / 2
    sp.scale(a, a.T, 0.5, 0.5)
    assert np.array_equal(a, wanted)


@pytest.mark.parametrize(
    ("dst", "src", "alpha"),
    [
        (np.ones(4, "i8"), np.ones(4, "i8"), 2),
        (np.ones(4, "f8"), np.ones(4, "f4"), 2),
        (np.ones(4, ">f8"), np.ones(4, ">f8"), 2),
        (np.ones(4), np.ones(4, ">f8"), 2),
        (np.ones(4), np.ones(4), 2j),
        (np.ones(4), np.ones(5), 2),
        (np.ones(4), np.ma.ones(4), 2),
    ],
)
def test_refusals(dst, src, alpha):
    with pytest.raises(sp.Error):
        sp.scale(dst, src, alpha)
    assert (dst == 1).all()
