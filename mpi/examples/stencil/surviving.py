"""The twin of surviving.c. The argument is the number of steps."""

import sys

import muster
import numpy as np
from mpi4py import MPI
from numpy.typing import NDArray

HEIGHT, WIDTH, MODULUS = 120, 100, 1000003


def advance(comm: MPI.Intracomm, u: NDArray[np.float64]) -> None:
    """u has a rank's rows, with a halo row on each side."""
    up, down = (comm.rank - 1) % comm.size, (comm.rank + 1) % comm.size
    comm.Sendrecv(u[1], up, 0, u[-1], down, 0)
    comm.Sendrecv(u[-2], down, 1, u[0], up, 1)
    own = u[1:-1]
    around = (u[:-2] + u[2:]) + (np.roll(own, 1, 1) + np.roll(own, -1, 1))
    own += (around - 4 * own) / 1024


def solve(comm: MPI.Intracomm, steps: int) -> None:
    first = comm.rank * HEIGHT // comm.size
    end = (comm.rank + 1) * HEIGHT // comm.size
    i, j = np.mgrid[first:end, :WIDTH]
    u = np.zeros((end - first + 2, WIDTH))
    u[1:-1] = i * j % 97

    plate = muster.Piece("plate", u[1:-1], (HEIGHT, WIDTH), start=(first, 0))
    step = muster.load(plate)
    while step < steps:
        advance(comm, u)
        step += 1
        if step % 100 == 0:
            muster.save(step, plate)
    terms = u[1:-1].view(np.int64) % MODULUS * (i * WIDTH + j + 1)
    checksum = comm.reduce(int(terms.sum()))
    if comm.rank == 0:
        print(f"checksum {checksum} after {step} steps")


def main() -> None:
    steps = int(sys.argv[1]) if len(sys.argv) > 1 else 100000
    if MPI.COMM_WORLD.size > HEIGHT or steps < 1:
        sys.exit(f"usage: {sys.argv[0]} [STEPS], on up to {HEIGHT} ranks")
    muster.run(lambda comm: solve(comm, steps))


if __name__ == "__main__":
    main()
