! The module muster beside the module mpi. Rank 1 retires, and the others load all the pieces.
program pieces
  use, intrinsic :: iso_fortran_env, only: int64
  use mpi
  use muster
  implicit none
  type :: particle
    real :: mass
    integer :: charge
  end type
  integer, target :: own(0:3, 0:2), whole(2, 3)
  type(particle), target :: one
  complex, target :: mesh(2)
  character(4), target :: word
  type(muster_piece) :: small(3)
  integer(int64) :: length
  integer :: comm, rank, ranks, step, ierror

  call MPI_Init(ierror)
  call muster_set("copies  ", "3")
  if (muster_replacement()) error stop "no spare was started"
  comm = MPI_COMM_WORLD
  small = [muster_piece("one", one), muster_constant(muster_piece("mesh", mesh)), muster_piece("word", word)]
  do while (muster_run(comm))
    call MPI_Comm_rank(comm, rank, ierror)
    call MPI_Comm_size(comm, ranks, ierror)
    call muster_length("grid", length)
    if (length < 0) then
      own(1:2, 1) = [1, 2] + 2*rank
      one = particle(1.5, -2)
      mesh = [(1, 2), (3, 4)]
      word = "four"
      call muster_save(1, small)
      call muster_save(2, [muster_piece("grid", own(2:1:-1, 1:1), [2_int64, 3_int64], [0_int64, int(rank, int64)]), small(1:3:2)])
      call muster_flush()
      if (rank == 1) call muster_retire()
      call muster_save(3, [muster_piece("grid", own(2:1:-1, 1:1), [2, 3], [0, rank]), small(1:3:2)])
      if (.not. muster_interrupted()) error stop "a retirement must end the epoch"
    else
      one = particle(0, 0)
      mesh = 0
      word = ""
      call muster_load(step, [small, muster_piece("grid", whole)])
      if (length /= 6 .or. step /= 3 .or. any([whole] /= [2, 1, 4, 3, 6, 5])) error stop "the grid is wrong"
      if (one%charge /= -2 .or. nint(aimag(mesh(2))) /= 4 .or. word /= "four") error stop "a small piece is wrong"
    end if
  end do
  call MPI_Comm_rank(comm, rank, ierror)
  if (rank == 0) print "(a, i0, a)", "finished on ", ranks, " ranks"
  call MPI_Finalize(ierror)
end program
