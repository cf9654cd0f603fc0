"""Writes arrays with parallel HDF5, or checks them with serial HDF5."""

import importlib
import sys
from pathlib import Path

# Neither has annotations in Debian.
h5py = importlib.import_module("h5py")
numpy = importlib.import_module("numpy")

ROWS, COLUMNS = 240, 360
WANT = numpy.arange(ROWS * COLUMNS, dtype="f8").reshape(ROWS, COLUMNS) / 7
NAMES = ["independent", "interleaved", "chunked", "compressed"]


def write(path: str) -> None:
    from mpi4py import MPI

    world = MPI.COMM_WORLD
    rank, size = world.Get_rank(), world.Get_size()
    rows = slice(rank * ROWS // size, (rank + 1) * ROWS // size)
    with h5py.File(path, "w", driver="mpio", comm=world) as file:
        file.attrs["ranks"] = size
        file.create_dataset("independent", WANT.shape, "f8")[rows] = WANT[rows]
        for name, options in {
            "interleaved": {},
            "chunked": {"chunks": (50, 70)},
            "compressed": {"chunks": (50, 70), "compression": "gzip"},
        }.items():
            data = file.create_dataset(name, WANT.shape, "f8", **options)
            with data.collective:
                data[:, rank::size] = WANT[:, rank::size]
    with h5py.File(path, "r", driver="mpio", comm=world) as file:
        for name in NAMES:
            with file[name].collective:
                numpy.testing.assert_array_equal(file[name][rows], WANT[rows])


def check(path: str) -> None:
    with h5py.File(path, "r") as file:
        for name in NAMES:
            numpy.testing.assert_array_equal(file[name][...], WANT)
        ranks = file.attrs["ranks"]
    loaded = Path("/proc/self/maps").read_text()
    if "libhdf5_serial" not in loaded or "libmpi" in loaded:
        raise AssertionError("this is not serial HDF5")
    print(f"{len(NAMES)} arrays of {ranks} ranks are equal")


{"write": write, "check": check}[sys.argv[1]](sys.argv[2])
