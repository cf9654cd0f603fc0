"""Uses mpi4py as programs commonly do, and checks every answer."""

import signal
from array import array
from concurrent.futures import ThreadPoolExecutor

from mpi4py import MPI


def expect(got: object, want: object) -> None:
    if got != want:
        raise AssertionError(f"got {got!r:.200}, want {want!r:.200}")


def objects(comm: MPI.Intracomm) -> None:
    rank, size = comm.Get_rank(), comm.Get_size()
    left, right = (rank - 1) % size, (rank + 1) % size
    request = comm.isend({"from": rank, "text": "x" * 300_000}, right)
    expect(comm.recv(source=left), {"from": left, "text": "x" * 300_000})
    request.wait()
    expect(comm.bcast([1, "two"] if rank == 0 else None), [1, "two"])
    expect(comm.allgather(str(rank)), [str(r) for r in range(size)])
    expect(comm.allreduce(rank + 1), size * (size + 1) // 2)
    expect(
        comm.alltoall([(rank, to) for to in range(size)]),
        [(sender, rank) for sender in range(size)],
    )


def buffers(comm: MPI.Intracomm) -> None:
    rank, size = comm.Get_rank(), comm.Get_size()
    values = array("d", [rank] * 100_000)
    comm.Iallreduce(MPI.IN_PLACE, values, MPI.SUM).Wait()
    expect(set(values), {size * (size - 1) / 2})

    column = MPI.INT.Create_vector(3, 1, 3).Commit()
    matrix = array("i", range(9) if rank == 0 else [0] * 9)
    comm.Bcast([matrix, 1, column])
    column.Free()
    expect(matrix[3::3].tolist(), [3, 6])
    expect(matrix[4], 4 if rank == 0 else 0)


def communicators(comm: MPI.Intracomm) -> None:
    rank, size = comm.Get_rank(), comm.Get_size()
    half = comm.Split(rank % 2, -rank)
    expect(half.allgather(rank), list(range(rank % 2, size, 2))[::-1])
    half.Free()
    ring = comm.Create_cart([size], [True])
    expect(ring.Shift(0, 1), ((rank - 1) % size, (rank + 1) % size))
    ring.Free()


def threads(comm: MPI.Intracomm) -> None:
    def count(copy: MPI.Comm) -> int:
        return int(copy.allreduce(1))

    copies = [comm.Dup() for _ in range(3)]
    with ThreadPoolExecutor(len(copies)) as pool:
        sums = list(pool.map(count, copies))
    expect(sums, [comm.Get_size()] * len(copies))


def errors(comm: MPI.Intracomm) -> None:
    try:
        comm.Send(b"lost", comm.Get_size())
    except MPI.Exception as error:
        expect(error.Get_error_class(), MPI.ERR_RANK)
    else:
        raise AssertionError("a send to no rank succeeded")


def main() -> None:
    # Python's handlers replace the library's, as those of PETSc do.
    strays: list[int] = []
    signal.signal(signal.SIGURG, lambda number, _: strays.append(number))
    world = MPI.COMM_WORLD
    for topic in objects, buffers, communicators, threads, errors:
        topic(world)
    expect(strays, [])
    print(f"rank {world.Get_rank()} has the right answers")


if __name__ == "__main__":
    main()
