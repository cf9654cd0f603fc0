! What the Fortran tests share. Each is written once, and compiled with -DMPIF_H, -DMPI_MODULE or -DMPI_F08.
! The last argument of a call is written E, since mpi_f08 may leave it out.
#if defined(MPI_F08)
#define HANDLE(kind) type(kind)
#define STATUS(name) type(MPI_Status) :: name
#define STATUSES(name, n) type(MPI_Status) :: name(n)
#define FIELD(status, field) status%field
#define FIELD_AT(statuses, i, field) statuses(i)%field
#define NUMBER(handle) handle%MPI_VAL
#define E
#else
#define HANDLE(kind) integer
#define STATUS(name) integer :: name(MPI_STATUS_SIZE)
#define STATUSES(name, n) integer :: name(MPI_STATUS_SIZE, n)
#define FIELD(status, field) status(field)
#define FIELD_AT(statuses, i, field) statuses(field, i)
#define NUMBER(handle) handle
#define E , error
#endif
#define TRUE(condition) call expect(condition, __LINE__)

module check
  use, intrinsic :: iso_c_binding
#if defined(MPI_F08)
  use mpi_f08
#elif defined(MPI_MODULE)
  use mpi
#endif
  implicit none
#if defined(MPIF_H)
  include 'mpif.h'
#endif
  integer, parameter :: AINT = MPI_ADDRESS_KIND
  integer :: rank, ranks, left, right, error

contains

  subroutine expect(condition, line)
    logical, intent(in) :: condition
    integer, intent(in) :: line
    if (condition) return
    print '(a, i0, a, i0)', 'rank ', rank, ' fails at line ', line
    error stop
  end subroutine

  subroutine begin()
    integer :: provided
    call MPI_Init_thread(MPI_THREAD_FUNNELED, provided E)
    call MPI_Comm_rank(MPI_COMM_WORLD, rank E)
    call MPI_Comm_size(MPI_COMM_WORLD, ranks E)
    TRUE(provided == MPI_THREAD_FUNNELED)
    left = modulo(rank - 1, ranks)
    right = modulo(rank + 1, ranks)
  end subroutine

  subroutine finish()
    call MPI_Finalize(error)
    print '(a)', 'this rank has the right answers'
  end subroutine
end module
