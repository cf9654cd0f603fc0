! Makes the calls that one of Debian's MPIs lacks in Fortran, on 3 ranks, of which the last dies.
#include "check.F90"

! A profiler's wrapper takes the place of the library's.
#ifdef MPI_F08
subroutine MPI_Barrier_f08(comm, ierror)
  use mpi_f08, only: MPI_Comm, PMPI_Barrier
  integer, optional :: ierror
#else
subroutine MPI_Barrier(comm, ierror)
#endif
  HANDLE(MPI_Comm) :: comm
  common /profile/ ncalls
  ncalls = ncalls + 1
  call PMPI_Barrier(comm, ierror)
end subroutine

! A representation in which an integer is stored with the state added.
module shifted
  use check
  implicit none

contains

  subroutine shift(user, datatype, count, file, position, state, code)
    HANDLE(MPI_Datatype) :: datatype
    integer :: count, code
    integer(MPI_OFFSET_KIND) :: position
    integer(AINT) :: state
    type(c_ptr), value :: user, file
    integer, pointer :: from(:), to(:)
    call c_f_pointer(user, from, [position + count])
    call c_f_pointer(file, to, [count])
    to = from(position + 1:) + int(state)
    code = merge(MPI_SUCCESS, MPI_ERR_TYPE, datatype == MPI_INTEGER)
  end subroutine

  subroutine measure(datatype, extent, state, code)
    HANDLE(MPI_Datatype) :: datatype
    integer(AINT) :: extent, state
    integer :: code
    extent = 4
    code = MPI_SUCCESS
  end subroutine
end module

program newer
  use shifted
#if defined(MPI_F08)
  use mpi_f08_ext
#elif defined(MPI_MODULE)
  use mpi_ext
#endif
  implicit none
#if defined(MPIF_H)
  include 'mpif-ext.h'
#endif
  integer :: ncalls
  common /profile/ ncalls

  call begin()
  ncalls = 0
  call MPI_Barrier(MPI_COMM_WORLD E)
  TRUE(ncalls == 1 .and. MPI_Aint_diff(MPI_Aint_add(2_AINT**40, 5_AINT), 1_AINT) == 2_AINT**40 + 4)
  call counted_strings()
  call representation()
  call shared_memory()
#ifndef MPIF_H
  call keywords()
#endif
#ifdef MPI_F08
  call sections()
#endif
  call survive()
  call finish()

contains

  subroutine counted_strings()
    HANDLE(MPI_Info) :: info
    HANDLE(MPI_Session) :: session
    character(20) :: text
    integer :: length
    logical :: flag

    call MPI_Info_create(info E)
    call MPI_Info_set(info, '  key ', '  a value ' E)
    text = 'untouched'
    length = 0
    call MPI_Info_get_string(info, 'key', length, text, flag E)
    TRUE(flag .and. length == 7 .and. text == 'untouched')
    length = 3
    call MPI_Info_get_string(info, 'key', length, text, flag E)
    TRUE(length == 7 .and. text == 'a v')
    call MPI_Comm_set_name(MPI_COMM_SELF, ' kept ' E)
    call MPI_Comm_get_name(MPI_COMM_SELF, text, length E)
    TRUE(text == ' kept' .and. length == 5)

    call MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, session E)
    length = 8
    call MPI_Session_get_nth_pset(session, MPI_INFO_NULL, 0, length, text E)
    TRUE(text == 'mpi://WO' .and. length == 11)
    call MPI_Session_finalize(session E)
  end subroutine

  subroutine representation()
    HANDLE(MPI_File) :: file
    integer :: got(2)

    if (rank /= 0) return
    call MPI_Register_datarep('shifted', MPI_CONVERSION_FN_NULL, shift, measure, 100_AINT E)
    call MPI_File_open(MPI_COMM_SELF, 'shifted', MPI_MODE_CREATE + MPI_MODE_RDWR + MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, file E)
    call MPI_File_set_view(file, 0_MPI_OFFSET_KIND, MPI_INTEGER, MPI_INTEGER, 'shifted', MPI_INFO_NULL E)
    call MPI_File_write(file, [1, 2], 2, MPI_INTEGER, MPI_STATUS_IGNORE E)
    call MPI_File_read_at(file, 0_MPI_OFFSET_KIND, got, 2, MPI_INTEGER, MPI_STATUS_IGNORE E)
    TRUE(all(got == [101, 102]))
    call MPI_File_close(file E)
  end subroutine

  subroutine shared_memory()
    HANDLE(MPI_Win) :: win
    type(c_ptr) :: own, theirs
    integer, pointer :: cell
    integer(AINT) :: bytes
    integer :: unit

    call MPI_Win_allocate_shared(4_AINT, 4, MPI_INFO_NULL, MPI_COMM_WORLD, own, win E)
    call c_f_pointer(own, cell)
    cell = rank
    call MPI_F_sync_reg(cell)
    call MPI_Win_fence(0, win E)
    call MPI_Win_shared_query(win, left, bytes, unit, theirs E)
    call c_f_pointer(theirs, cell)
    TRUE(bytes == 4 .and. cell == left)
    call MPI_Win_free(win E)
  end subroutine

#ifndef MPIF_H
  subroutine keywords()
    HANDLE(MPI_Request) :: requests(1)
    STATUS(status)
    type(MPI_Status) :: modern
    integer :: which, old(MPI_STATUS_SIZE)

    requests = MPI_REQUEST_NULL
    call MPI_Waitany(index=which, array_of_requests=requests, count=1, status=status, ierror=error)
    TRUE(which == MPI_UNDEFINED)
    old = 0
    old(MPI_TAG) = 7
    call MPI_Status_f2f08(old, modern E)
    modern%MPI_SOURCE = modern%MPI_TAG + 1
    call MPI_Status_f082f(modern, old E)
    TRUE(old(MPI_SOURCE) == 8)
  end subroutine
#endif

#ifdef MPI_F08
  subroutine sections()
    integer, asynchronous :: grid(4, 3)
    integer, allocatable :: none(:)
    type(MPI_Request) :: request

    grid = 0
    call MPI_Irecv(grid(2:3, 2:2), 2, MPI_INTEGER, 0, 0, MPI_COMM_SELF, request)
    call MPI_Send([5, 6], 2, MPI_INTEGER, 0, 0, MPI_COMM_SELF)
    call MPI_Wait(request, MPI_STATUS_IGNORE)
    TRUE(all(grid(:, 2) == [0, 5, 6, 0]))
    call MPI_Iallgather(none, 0, MPI_INTEGER, grid(1, 3:2), 0, MPI_INTEGER, MPI_COMM_SELF, request)
    call MPI_Wait(request, MPI_STATUS_IGNORE)

    call MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN)
    call MPI_Irecv(grid(1, :), 3, MPI_INTEGER, 0, 0, MPI_COMM_SELF, request, error)
    TRUE(error == MPI_ERR_BUFFER .and. request == MPI_REQUEST_NULL)
    call MPI_Iallreduce(MPI_IN_PLACE, grid(1:2, :), 6, MPI_INTEGER, MPI_SUM, MPI_COMM_SELF, request, error)
    TRUE(error == MPI_ERR_BUFFER)
    call MPI_Send_init(grid(4:1:-1, 1), 4, MPI_INTEGER, 0, 0, MPI_COMM_SELF, request, error)
    TRUE(error == MPI_ERR_BUFFER)
  end subroutine
#endif

  subroutine survive()
    interface
      subroutine raise(signal) bind(C)
        import
        integer(c_int), value :: signal
      end subroutine
    end interface
    HANDLE(MPI_Comm) :: comm, half, inter
    HANDLE(MPI_Comm), asynchronous :: smaller
    HANDLE(MPI_Group) :: failed
    HANDLE(MPI_Request) :: request
    integer :: count
    integer, asynchronous :: bits
    logical :: revoked

    call MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN E)
    call MPI_Comm_dup(MPI_COMM_WORLD, comm E)
    call MPI_Comm_split(comm, rank / 2, 0, half E)
    call MPI_Intercomm_create(half, 0, comm, merge(0, 2, rank == 2), 0, inter E)
    bits = not(2**rank)
    call MPIX_Comm_iagree(comm, bits, request E)
    call MPI_Wait(request, MPI_STATUS_IGNORE E)
    TRUE(bits == not(7))
    if (rank == 2) call raise(9)

    call MPI_Recv(count, 1, MPI_INTEGER, 2, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE, error)
    TRUE(error == MPIX_ERR_PROC_FAILED)
    call MPIX_Comm_get_failed(MPI_COMM_WORLD, failed E)
    call MPI_Group_size(failed, count E)
    call MPIX_Comm_revoke(comm E)
    call MPIX_Comm_is_revoked(comm, revoked E)
    TRUE(count == 1 .and. revoked)
    call MPIX_Comm_ishrink(inter, smaller, request E)
    call MPI_Wait(request, MPI_STATUS_IGNORE E)
    TRUE(smaller == MPI_COMM_NULL)
    call MPIX_Comm_ishrink(comm, smaller, request E)
    call MPI_Wait(request, MPI_STATUS_IGNORE E)
    call MPI_Comm_size(smaller, count E)
    TRUE(count == 2)
  end subroutine
end program
