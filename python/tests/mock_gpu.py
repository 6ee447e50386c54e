"""The mock CUDA driver, and a stand-in for CuPy whose arrays lie in its managed memory."""

import ctypes
import sys
import types
from contextlib import nullcontext
from ctypes import c_size_t

import numpy as np

_new_capsule = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p)(
    ("PyCapsule_New", ctypes.pythonapi)
)
_NAME = b"dltensor"
_KINDS = {"i": 0, "u": 1, "f": 2, "c": 5, "b": 6}


class Driver:
    def __init__(self, path):
        self.calls, context = ctypes.CDLL(str(path)), ctypes.c_void_p()
        self.calls.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
        self.calls.cuCtxSetCurrent(context)

    def managed(self, values):
        """A NumPy copy of the values, in memory that kernels can use."""
        values, address = np.asarray(values), c_size_t()
        assert self.calls.cuMemAllocManaged(ctypes.byref(address), c_size_t(max(values.nbytes, 1)), 1) == 0
        array = np.frombuffer((ctypes.c_byte * values.nbytes).from_address(address.value), values.dtype)
        array[:] = values.ravel()
        return array.reshape(values.shape)

    def new_stream(self):
        stream = c_size_t()
        assert self.calls.cuStreamCreate(ctypes.byref(stream), 1) == 0
        return stream.value

    def synchronize(self, stream):
        assert self.calls.cuStreamSynchronize(c_size_t(stream)) == 0

    def launches(self):
        counts = (ctypes.c_uint64 * 5)()
        self.calls.mock_count(counts)
        return counts[0]


class _Tensor(ctypes.Structure):
    _fields_ = (
        ("data", c_size_t),
        ("device", ctypes.c_int32 * 2),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("offset_and_owner", c_size_t * 3),
    )


def _tensor_on_gpu(values):
    lists = [values.shape, [stride // values.itemsize for stride in values.strides]]
    shape, strides = ((ctypes.c_int64 * values.ndim)(*each) for each in lists)
    return _Tensor(
        values.ctypes.data, (2, 0), values.ndim, _KINDS[values.dtype.kind], 8 * values.itemsize, 1, shape, strides
    )


def stand_in_for_cupy(driver, modules=sys.modules):
    """Enters it in `modules`. Its arrays' `values` are right only once its `stream` has finished."""
    cupy = modules["cupy"] = types.ModuleType("cupy")
    cupy.stream = types.SimpleNamespace(ptr=driver.new_stream())

    class Array:
        __module__ = "cupy"
        device = types.SimpleNamespace(id=0)

        def __init__(self, values):
            self.values, self.capsule = values, None
            self.shape, self.ndim, self.dtype, self.flags = values.shape, values.ndim, values.dtype, values.flags
            self.__cuda_array_interface__ = values.__array_interface__ | {"stream": cupy.stream.ptr}
            if values.dtype.kind in _KINDS:
                self.tensor = _tensor_on_gpu(values)
                self.capsule = _new_capsule(ctypes.addressof(self.tensor), _NAME, None)

        def __getitem__(self, index):
            return Array(self.values[index])

        def __dlpack_device__(self):
            return 2, 0

        def __dlpack__(self, *, stream=None):
            if self.capsule is None:
                raise BufferError("DLPack has no such dtype")
            return self.capsule

        def __array_function__(self, function, kinds, arguments, options):
            return function(*(each.get() if isinstance(each, Array) else each for each in arguments), **options)

        def get(self):
            driver.synchronize(cupy.stream.ptr)
            return self.values

    cupy.ndarray, cupy.uint8 = Array, np.uint8
    cupy.asarray = lambda values: Array(driver.managed(values))
    cupy.empty = lambda shape, dtype: cupy.asarray(np.zeros(shape, dtype))
    cupy.cuda = types.SimpleNamespace(get_current_stream=lambda device: cupy.stream, Device=nullcontext)
    return cupy
