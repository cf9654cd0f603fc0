"""muster.h and Python's buffer protocol, through ctypes."""

import ctypes
import sys
from contextlib import ExitStack
from ctypes import POINTER, c_char_p, c_int, c_int64, c_ssize_t, c_void_p
from typing import NoReturn, Optional, Sequence

from mpi4py import MPI

# A look-up in mpi4py's module reaches the very libmpi that it has loaded.
lib = ctypes.CDLL(MPI.__file__)
if not hasattr(lib, "muster_run"):
    raise ImportError("mpi4py has loaded another MPI than Muster's: "
                      "start the program with Muster's mpiexec")

MAX_DIMS = 15

# A handle is an int on MPICH's face, and a pointer on Open MPI's.
_IS_INT = MPI._sizeof(MPI.Comm) == ctypes.sizeof(c_int)
Handle = ctypes.c_uint if _IS_INT else ctypes.c_size_t


def comm_of(handle: int) -> MPI.Intracomm:
    comm = MPI.Intracomm()
    Handle.from_address(MPI._addressof(comm)).value = handle
    return comm


class _View(ctypes.Structure):
    """Py_buffer, which is in Python's stable ABI."""

    _fields_ = [
        ("buf", c_void_p), ("obj", c_void_p), ("len", c_ssize_t),
        ("itemsize", c_ssize_t), ("readonly", c_int), ("ndim", c_int),
        ("format", c_char_p), ("shape", POINTER(c_ssize_t)),
        ("strides", POINTER(c_ssize_t)), ("suboffsets", c_void_p),
        ("internal", c_void_p),
    ]


_STRIDES_AND_FORMAT = 0x1C

# By the code of a number in a buffer's format, and then by its size.
_SIGNED = {1: MPI.INT8_T, 2: MPI.INT16_T, 4: MPI.INT32_T, 8: MPI.INT64_T}
_UNSIGNED = {1: MPI.UINT8_T, 2: MPI.UINT16_T, 4: MPI.UINT32_T, 8: MPI.UINT64_T}
_TYPES = {
    **dict.fromkeys("bhilqn", _SIGNED), **dict.fromkeys("BHILQN", _UNSIGNED),
    "f": {4: MPI.FLOAT}, "d": {8: MPI.DOUBLE}, "?": {1: MPI.C_BOOL},
    "Zf": {8: MPI.C_FLOAT_COMPLEX}, "Zd": {16: MPI.C_DOUBLE_COMPLEX},
}


def _datatype(view: memoryview, stack: ExitStack) -> MPI.Datatype:
    """Anything but a native number is stored as bytes."""
    native = "@=<" if sys.byteorder == "little" else "@=>"
    datatype = _TYPES.get(view.format.lstrip(native), {}).get(view.itemsize)
    if datatype is None:
        datatype = MPI.BYTE.Create_contiguous(view.itemsize).Commit()
        stack.callback(datatype.Free)
    return datatype


class Piece(ctypes.Structure):
    """muster_piece."""

    _fields_ = [
        ("name", c_char_p), ("data", c_void_p), ("type", Handle),
        ("ndims", c_int), ("shape", c_int64 * MAX_DIMS),
        ("start", c_int64 * MAX_DIMS), ("size", c_int64 * MAX_DIMS),
        ("stride", c_int64 * MAX_DIMS), ("constant", c_int),
    ]

    def point_to(self, data: object, writable: bool, stack: ExitStack) -> None:
        """Describe a buffer, which stays in place until stack is closed."""
        view = stack.enter_context(memoryview(data))  # type: ignore[arg-type]
        sizes, strides = view.shape or (), view.strides or ()
        # A field's name stands between colons.
        if "O" in "".join(view.format.split(":")[::2]):
            self._refuse("it holds Python objects, and not plain data")
        if writable and view.readonly:
            self._refuse("it is read-only")
        if view.ndim > MAX_DIMS:
            self._refuse(f"it has more than {MAX_DIMS} dimensions")
        if view.nbytes and any(n > 1 and not s
                               for n, s in zip(sizes, strides)):
            self._refuse("it is a broadcast view")
        raw = _View()
        ctypes.pythonapi.PyObject_GetBuffer(
            ctypes.py_object(view), ctypes.byref(raw), _STRIDES_AND_FORMAT)
        self.data, self.ndims = raw.buf, view.ndim
        ctypes.pythonapi.PyBuffer_Release(ctypes.byref(raw))
        self.type = MPI._handleof(_datatype(view, stack))
        self.shape[:view.ndim] = self.size[:view.ndim] = sizes
        self.stride[:view.ndim] = strides

    def place(
        self, shape: Optional[Sequence[int]], start: Optional[Sequence[int]],
    ) -> None:
        """Say where the buffer belongs in the global array."""
        if shape is None and start is None:
            return
        if shape is None or start is None:
            self._refuse("shape and start go together")
        if not len(shape) == len(start) == self.ndims:
            self._refuse(f"it has {self.ndims} dimensions, its shape "
                         f"{len(shape)} and its start {len(start)}")
        self.shape[:self.ndims], self.start[:self.ndims] = shape, start

    def _refuse(self, reason: str) -> NoReturn:
        raise ValueError(f"piece {self.name.decode()!r}: {reason}")
