"""Rank 1 retires, and the others load all the pieces. Or else it raises."""

import array
import sys
from typing import List

import muster
import numpy as np
from mpi4py import MPI


def small_pieces(filled: bool) -> List[muster.Piece]:
    record = np.array((1.5, 2) if filled else (0, 0), "f4,i4")
    return [
        muster.Piece("record", record),
        muster.Piece("mesh", array.array("h", [7 * filled]), constant=True),
        muster.Piece("text", b"four" if filled else bytearray(4)),
        muster.Piece("complex", np.array([1j * filled])),
    ]


def refuses(piece: muster.Piece, reason: str) -> None:
    try:
        muster.load(piece)
    except ValueError as error:
        assert reason in str(error), error
    else:
        raise AssertionError(f"loaded, though {reason}")


def body(comm: MPI.Intracomm) -> int:
    if sys.argv[1:] == ["raises"] and comm.rank == 1:
        raise KeyError("the program's own")
    if muster.length("grid") is None:
        refuses(muster.Piece("a", b"text"), "read-only")
        refuses(muster.Piece("a", np.array([None])), "Python objects")
        refuses(muster.Piece("a", np.zeros(2), shape=[2]), "go together")
        refuses(muster.Piece("a", np.zeros(2), [2, 2], [0]), "dimensions")
        own = np.arange(6).reshape(2, 3)[:, comm.rank:comm.rank + 1]
        pieces = [muster.Piece("grid", own, (2, 3), (0, comm.rank))]
        muster.save(1, *pieces, *small_pieces(True))
        muster.flush()
        if comm.rank == 1:
            muster.retire()
        muster.save(2, *pieces, *small_pieces(True))
        raise AssertionError("a retirement must end the epoch")
    whole, small = np.zeros((2, 3), int, order="F"), small_pieces(False)
    step = muster.load(muster.Piece("grid", whole), *small)
    assert whole.tolist() == [[0, 1, 2], [3, 4, 5]], whole
    for got, want in zip(small, small_pieces(True)):
        assert repr(got.data) in (repr(want.data), "bytearray(b'four')"), got
    return step


last, survivors = muster.run(body, copies=3, parity=None, replace_wait=0)
assert last == 2 and not muster.interrupted() and not muster.replacement()
if survivors.rank == 0:
    print(f"finished on {survivors.size} ranks")
