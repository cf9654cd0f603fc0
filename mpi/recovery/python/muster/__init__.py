"""Recovery for mpi4py programs that run on Muster.

run() calls a function again after each failure, and save() and load() carry
its arrays across. Muster's docs/c-recovery.md is the reference.
"""

import ctypes
import operator
import os
import sys
import traceback
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import PurePath
from typing import Callable, Optional, Sequence, Tuple, TypeVar, Union

from mpi4py import MPI

from . import _library
from ._library import lib

__all__ = [
    "Interrupted", "Piece", "flush", "interrupted", "length", "load",
    "replacement", "retire", "run", "save",
]

_Result = TypeVar("_Result")


class Interrupted(BaseException):
    """The epoch cannot be completed. Let this reach run().

    It is no Exception, so that a broad except clause does not swallow it.
    """


@dataclass(frozen=True, eq=False)
class Piece:
    """A box of a named global array.

    data is a NumPy array, a view of one, or any other buffer. shape is that
    of the global array, and start is where data belongs in it. Without them,
    data is the whole array. A constant piece is copied only once.
    """

    name: str
    data: object
    shape: Optional[Sequence[int]] = None
    start: Optional[Sequence[int]] = None
    constant: bool = False


_running = False


def run(
    body: Callable[[MPI.Intracomm], _Result],
    comm: MPI.Intracomm = MPI.COMM_WORLD,
    **options: Union[int, float, str, PurePath, None],
) -> Tuple[_Result, MPI.Intracomm]:
    """Call body at every rank, and again after each failure.

    Return its last result, and a communicator of the survivors. An exception
    that no failure explains ends the job. A rank that retires exits here,
    with 143. The options are those of muster_set, and later runs keep them.
    None leaves an option as it is.
    """
    global _running
    if _running:
        raise RuntimeError("muster.run cannot be nested")
    for option, value in options.items():
        if value is not None:
            lib.muster_set(option.encode(), os.fsencode(str(value)))
    # The library puts each epoch's communicator into this handle.
    handle = _library.Handle(MPI._handleof(comm))
    _running = True
    while lib.muster_run(ctypes.byref(handle)):
        try:
            result = body(_library.comm_of(handle.value))
            _flush_output()
        except BaseException as error:
            if not (isinstance(error, (Exception, Interrupted))
                    and interrupted()):
                _end_job(comm)
            _flush_output()
    _running = False
    return result, _library.comm_of(handle.value)


def _flush_output() -> None:
    """What an epoch has printed counts as done, whoever dies later."""
    for stream in sys.stdout, sys.stderr:
        if stream is not None and not stream.closed:
            stream.flush()


def _end_job(comm: MPI.Intracomm) -> None:
    """The other ranks would wait for this one, if it merely raised."""
    try:
        traceback.print_exc()
        _flush_output()
    finally:
        comm.Abort(1)


def _check(code: int) -> None:
    if code != MPI.SUCCESS:
        raise Interrupted


def _describe(
    pieces: Sequence[Piece], stack: ExitStack, writable: bool,
) -> "ctypes.Array[_library.Piece]":
    described = (_library.Piece * len(pieces))()
    for target, piece in zip(described, pieces):
        target.name, target.constant = piece.name.encode(), piece.constant
        target.point_to(piece.data, writable, stack)
        target.place(piece.shape, piece.start)
    return described


def save(step: int, *pieces: Piece) -> None:
    """Make all the ranks' pieces the checkpoint. It is collective."""
    if ctypes.c_int(step).value != operator.index(step):
        raise OverflowError(f"the step {step} does not fit a C int")
    with ExitStack() as stack:
        described = _describe(pieces, stack, writable=False)
        _check(lib.muster_save(ctypes.c_int(step), len(pieces), described))


def load(*pieces: Piece) -> int:
    """Fill the pieces from the checkpoint, and return its step.

    If there is none, return 0 and leave them alone. It is collective.
    """
    step = ctypes.c_int()
    with ExitStack() as stack:
        described = _describe(pieces, stack, writable=True)
        _check(lib.muster_load(ctypes.byref(step), len(pieces), described))
    return step.value


def length(name: str) -> Optional[int]:
    """Count the elements of a saved array, if any. It is collective."""
    count = ctypes.c_int64()
    _check(lib.muster_length(name.encode(), ctypes.byref(count)))
    return None if count.value < 0 else count.value


def flush() -> None:
    """Wait until the last checkpoint is on storage. It is collective."""
    _check(lib.muster_flush())


def interrupted() -> bool:
    """Say that this epoch cannot be completed. It is local."""
    return bool(lib.muster_interrupted())


def replacement() -> bool:
    """Say that this is a spare, which cannot communicate before run()."""
    return bool(lib.muster_replacement())


def retire() -> None:
    """Make this rank leave the job at the next save()."""
    lib.muster_retire()
