! The twin of surviving.c. A row of C's is a column here, so both have the same checkpoints.
program surviving
  use, intrinsic :: iso_fortran_env, only: int64, real64
  use mpi_f08
  use muster
  implicit none
  integer, parameter :: height = 120, width = 100
  integer(int64), parameter :: modulus = 1000003
  type(MPI_Comm) :: world
  character(20) :: argument = "100000"
  integer :: steps, world_size, failure

  call MPI_Init()
  world = MPI_COMM_WORLD
  call MPI_Comm_size(world, world_size)
  if (command_argument_count() > 0) call get_command_argument(1, argument)
  read (argument, *, iostat=failure) steps
  if (failure /= 0) steps = 0
  if (world_size > height .or. steps < 1) error stop "usage: surviving [STEPS], on up to 120 ranks"
  do while (muster_run(world))
    call solve(world)
  end do
  call MPI_Comm_set_errhandler(world, MPI_ERRORS_RETURN) ! a death can cost nothing now
  call MPI_Finalize()

contains

  ! u has a rank's columns, with a halo column on each side.
  subroutine advance(comm, rank, ranks, n, u)
    type(MPI_Comm), intent(in) :: comm
    integer, intent(in) :: rank, ranks, n
    real(real64), intent(inout) :: u(width, 0:n + 1)
    real(real64) :: around(width, n)
    integer :: up, down

    up = modulo(rank - 1, ranks)
    down = modulo(rank + 1, ranks)
    call MPI_Sendrecv(u(:, 1), width, MPI_REAL8, up, 0, u(:, n + 1), width, MPI_REAL8, down, 0, comm, MPI_STATUS_IGNORE)
    call MPI_Sendrecv(u(:, n), width, MPI_REAL8, down, 1, u(:, 0), width, MPI_REAL8, up, 1, comm, MPI_STATUS_IGNORE)
    around = (u(:, 0:n - 1) + u(:, 2:n + 1)) + (cshift(u(:, 1:n), -1) + cshift(u(:, 1:n), 1))
    u(:, 1:n) = u(:, 1:n) + (around - 4*u(:, 1:n))/1024
  end subroutine

  subroutine solve(comm)
    type(MPI_Comm), intent(in) :: comm
    real(real64), allocatable, target :: u(:, :)
    type(muster_piece) :: plate
    integer :: rank, ranks, first, n, step, i, j
    integer(int64) :: own, checksum

    call MPI_Comm_rank(comm, rank)
    call MPI_Comm_size(comm, ranks)
    first = rank*height/ranks
    n = (rank + 1)*height/ranks - first
    allocate (u(width, 0:n + 1))
    do concurrent(j=1:width, i=1:n)
      u(j, i) = mod((first + i - 1)*(j - 1), 97)
    end do

    plate = muster_piece("plate", u(:, 1:n), shape=[width, height], start=[0, first])
    call muster_load(step, plate)
    do while (step < steps)
      if (muster_interrupted()) return
      call advance(comm, rank, ranks, n, u)
      step = step + 1
      if (mod(step, 100) == 0) call muster_save(step, plate)
    end do
    own = sum([((mod(transfer(u(j, i), own), modulus)*((first + i - 1)*width + j), j=1, width), i=1, n)])
    call MPI_Reduce(own, checksum, 1, MPI_INTEGER8, MPI_SUM, 0, comm)
    if (muster_interrupted()) return
    if (rank == 0) print "(a, i0, a, i0, a)", "checksum ", checksum, " after ", step, " steps"
  end subroutine
end program
