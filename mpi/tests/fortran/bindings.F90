! Makes a call for each kind of argument, on 3 ranks. It needs nothing that Open MPI 4 or MPICH 4 lacks.
#include "check.F90"

module callbacks
  use check
  implicit none
  integer(AINT), parameter :: WIDE = 2_AINT**40 + 5
  integer(AINT) :: deleted = 0
  integer :: handled = 0, handled_object = 0

contains

  subroutine add(in, inout, count, datatype)
    integer :: count
    HANDLE(MPI_Datatype) :: datatype
#ifdef MPI_F08
    type(c_ptr), value :: in, inout
    integer, pointer :: a(:), b(:)
    call c_f_pointer(in, a, [count])
    call c_f_pointer(inout, b, [count])
    if (datatype == MPI_INTEGER) b = b + a
#else
    integer :: in(count), inout(count)
    if (datatype == MPI_INTEGER) inout = inout + in
#endif
  end subroutine

  subroutine copy(comm, keyval, state, in, out, flag, code)
    HANDLE(MPI_Comm) :: comm
    integer :: keyval, code
    integer(AINT) :: state, in, out
    logical :: flag
    out = in + state
    flag = comm == MPI_COMM_WORLD
    code = MPI_SUCCESS
  end subroutine

  subroutine delete(comm, keyval, value, state, code)
    HANDLE(MPI_Comm) :: comm
    integer :: keyval, code
    integer(AINT) :: value, state
    deleted = value
    code = MPI_SUCCESS
  end subroutine

  subroutine on_comm(comm, code)
    HANDLE(MPI_Comm) :: comm
    integer :: code
    handled = code
    handled_object = NUMBER(comm)
  end subroutine

  subroutine on_window(win, code)
    HANDLE(MPI_Win) :: win
    integer :: code
    handled = code
    handled_object = NUMBER(win)
  end subroutine

  subroutine on_file(file, code)
    HANDLE(MPI_File) :: file
    integer :: code
    handled = code
    handled_object = NUMBER(file)
  end subroutine

  subroutine query(state, status, code)
    integer(AINT) :: state
    STATUS(status)
    integer :: code
    FIELD(status, MPI_TAG) = int(state)
    call MPI_Status_set_cancelled(status, .true., code)
    call MPI_Status_set_elements(status, MPI_INTEGER, 3, code)
  end subroutine

  subroutine release(state, code)
    integer(AINT) :: state
    integer :: code
    deleted = state
    code = MPI_SUCCESS
  end subroutine

  subroutine cancel(state, complete, code)
    integer(AINT) :: state
    logical :: complete
    integer :: code
    code = merge(MPI_ERR_OTHER, MPI_SUCCESS, complete)
  end subroutine
end module

program bindings
  use callbacks
  implicit none
  HANDLE(MPI_Comm) :: parent

  call begin()
  call MPI_Comm_get_parent(parent E)
  if (parent /= MPI_COMM_NULL) then
    call be_child()
    call MPI_Finalize(error)
    stop
  end if
  call requests()
  call collectives()
  call datatypes()
  call topologies()
  call strings()
  call attributes()
  call handlers()
  call memory()
  call windows()
  call files()
  call spawning()
#ifndef MPI_F08
  call removed_calls()
#endif
  call finish()

contains

  subroutine requests()
    integer, parameter :: MANY = 100
#if defined(MPICH) && defined(MPI_F08)
    integer, parameter :: FIRST = 0 ! its library does not convert indices
#else
    integer, parameter :: FIRST = 1
#endif
    HANDLE(MPI_Request) :: r(MANY)
    HANDLE(MPI_Message) :: message
    STATUS(status)
    STATUSES(statuses, MANY)
    integer, asynchronous :: got(MANY)
    integer :: i, which, count, indices(MANY)
    logical :: flag
    double precision :: start

    start = MPI_Wtime()
    do i = 1, MANY
      call MPI_Irecv(got(i), 1, MPI_INTEGER, left, i, MPI_COMM_WORLD, r(i) E)
    end do
    call MPI_Testany(MANY, r, which, flag, MPI_STATUS_IGNORE E)
    TRUE(.not. flag)
    call MPI_Barrier(MPI_COMM_WORLD E)
    call PMPI_Send(rank, 1, MPI_INTEGER, right, 1, MPI_COMM_WORLD E)
    call MPI_Waitany(MANY, r, which, status E)
    TRUE(FIELD(status, MPI_SOURCE) == left .and. r(1) == MPI_REQUEST_NULL)
    TRUE(which == FIRST)
    call MPI_Barrier(MPI_COMM_WORLD E)
    call MPI_Send(rank, 1, MPI_INTEGER, right, 70, MPI_COMM_WORLD E)
    call MPI_Waitsome(MANY, r, count, indices, statuses E)
    TRUE(count == 1 .and. indices(1) == FIRST + 69 .and. FIELD_AT(statuses, 1, MPI_TAG) == 70)
    call MPI_Barrier(MPI_COMM_WORLD E)
    do i = 2, MANY
      if (i /= 70) call MPI_Send(rank, 1, MPI_INTEGER, right, i, MPI_COMM_WORLD E)
    end do
    call MPI_Waitall(MANY, r, statuses E)
    TRUE(all(got == left) .and. FIELD_AT(statuses, MANY, MPI_TAG) == MANY .and. r(MANY) == MPI_REQUEST_NULL)
#ifndef MPICH
    call MPI_Waitany(MANY, r, which, MPI_STATUS_IGNORE E)
    TRUE(which == MPI_UNDEFINED) ! MPICH's library adds 1 even to this
#endif

    call MPI_Recv_init(got, 1, MPI_INTEGER, left, 0, MPI_COMM_WORLD, r(1) E)
    call MPI_Send_init(ranks, 1, MPI_INTEGER, right, 0, MPI_COMM_WORLD, r(2) E)
    call MPI_Startall(2, r E)
    call MPI_Waitall(2, r, MPI_STATUSES_IGNORE E)
    TRUE(got(1) == ranks .and. r(1) /= MPI_REQUEST_NULL .and. FIELD_AT(MPI_STATUSES_IGNORE, 1, MPI_SOURCE) == 0)
    call MPI_Start(r(2) E)
    call MPI_Mprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, message, status E)
    call MPI_Get_count(status, MPI_BYTE, count E)
    call MPI_Mrecv(got, 1, MPI_INTEGER, message, MPI_STATUS_IGNORE E)
    TRUE(count == 4 .and. message == MPI_MESSAGE_NULL .and. FIELD(MPI_STATUS_IGNORE, MPI_SOURCE) == 0)
    call MPI_Wait(r(2), status E)
    call MPI_Request_free(r(1) E)
    call MPI_Request_free(r(2) E)
    TRUE(r(1) == MPI_REQUEST_NULL .and. MPI_Wtime() > start)
  end subroutine

  subroutine collectives()
    HANDLE(MPI_Op) :: op
    HANDLE(MPI_Datatype) :: types(3)
    HANDLE(MPI_Request) :: request
    integer, asynchronous :: sent(3), got(3), ones(3), places(3)
    integer :: total
    logical :: flag

    call MPI_Op_create(add, .false., op E)
    call MPI_Op_commutative(op, flag E)
    total = rank
    call MPI_Allreduce(MPI_IN_PLACE, total, 1, MPI_INTEGER, op, MPI_COMM_WORLD E)
    call MPI_Op_free(op E)
    TRUE(total == 3 .and. .not. flag .and. op == MPI_OP_NULL)
    call MPI_Allreduce(rank == 1, flag, 1, MPI_LOGICAL, MPI_LOR, MPI_COMM_WORLD E)
    TRUE(flag .eqv. .true.)

    types = MPI_INTEGER
    ones = 1
    places = [0, 4, 8]
    sent = 10 * rank + [0, 1, 2]
    call MPI_Ialltoallw(sent, ones, places, types, got, ones, places, types, MPI_COMM_WORLD, request E)
    call MPI_Wait(request, MPI_STATUS_IGNORE E)
    TRUE(all(got == rank + [0, 10, 20]))
    call MPI_Alltoallw(MPI_IN_PLACE, ones, places, types, got, ones, places, types, MPI_COMM_WORLD E)
    TRUE(all(got == sent))
  end subroutine

  subroutine datatypes()
    HANDLE(MPI_Datatype) :: struct, parts(3)
    integer, volatile :: number
    double precision, volatile :: fraction
    complex :: pair(2)
    integer(AINT) :: addresses(2)
    integer(MPI_COUNT_KIND) :: bytes
    integer :: integers(3), size, position
    character :: packed(12)

    call MPI_Get_address(number, addresses(1) E)
    call MPI_Get_address(fraction, addresses(2) E)
    call MPI_Type_create_struct(2, [1, 1], addresses, [MPI_INTEGER, MPI_DOUBLE_PRECISION], struct E)
    call MPI_Type_commit(struct E)
    number = rank
    fraction = rank / 4d0
    call MPI_Bcast(MPI_BOTTOM, 1, struct, 2, MPI_COMM_WORLD E)
    call MPI_Type_size_x(struct, bytes E)
    TRUE(number == 2 .and. fraction == 0.5d0 .and. bytes == 12)
    call MPI_Type_get_contents(struct, 3, 2, 2, integers, addresses, parts E)
    TRUE(all(integers == [2, 1, 1]) .and. parts(2) == MPI_DOUBLE_PRECISION)
    call MPI_Type_free(struct E)
    TRUE(struct == MPI_DATATYPE_NULL)

    position = 4
    call MPI_Pack([7, 8], 2, MPI_INTEGER, packed, 12, position, MPI_COMM_WORLD E)
    TRUE(position == 12 .and. all(transfer(packed(5:), [0]) == [7, 8]))
#if !defined(MPIF_H) || !defined(MPICH)
    call MPI_Sizeof(pair, size, error)
    TRUE(size == 8)
    call MPI_Sizeof(1_2, size, error)
    TRUE(size == 2)
#endif
  end subroutine

  subroutine topologies()
    HANDLE(MPI_Comm) :: grid, graph
    HANDLE(MPI_Group) :: all_ranks, some
    HANDLE(MPI_Datatype) :: types(1)
    integer :: dims(2), coords(2), in, out, got(1), ranges(3, 1)
    logical :: periods(2), weighted

    call MPI_Cart_create(MPI_COMM_WORLD, 2, [3, 1], [.true., .false.], .false., grid E)
    call MPI_Cart_get(grid, 2, dims, periods, coords E)
    TRUE(all(periods .eqv. [.true., .false.]) .and. all(coords == [rank, 0]))
    call MPI_Comm_free(grid E)
    TRUE(grid == MPI_COMM_NULL)

    call MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, 1, [left], MPI_UNWEIGHTED, 1, [right], MPI_UNWEIGHTED, MPI_INFO_NULL, .false., graph E)
    call MPI_Dist_graph_neighbors_count(graph, in, out, weighted E)
    types = MPI_INTEGER
    call MPI_Neighbor_alltoallw([rank], [1], [0_AINT], types, got, [1], [0_AINT], types, graph E)
    TRUE(.not. weighted .and. got(1) == left)

    call MPI_Comm_group(MPI_COMM_WORLD, all_ranks E)
    ranges(:, 1) = [2, 0, -2]
    call MPI_Group_range_incl(all_ranks, 1, ranges, some E)
    call MPI_Group_translate_ranks(some, 2, [0, 1], all_ranks, dims E)
    TRUE(all(dims == [2, 0]))
  end subroutine

  subroutine strings()
    HANDLE(MPI_Info) :: info
    character(MPI_MAX_OBJECT_NAME) :: text
    character(MPI_MAX_ERROR_STRING) :: reason
    integer :: length, class
    logical :: flag

    call MPI_Comm_set_name(MPI_COMM_WORLD, 'all of us  ' E)
    call MPI_Comm_get_name(MPI_COMM_WORLD, text, length E)
    TRUE(text == 'all of us' .and. length == 9)
    call MPI_Info_create(info E)
    call MPI_Info_set(info, 'a key ', 'its value  ' E)
    call MPI_Info_get_nthkey(info, 0, text E)
    TRUE(text == 'a key')
    call MPI_Info_get(info, 'a key', len(text), text, flag E)
    TRUE(flag .and. text == 'its value')
    call MPI_Info_get_valuelen(info, 'no key', length, flag E)
    TRUE(.not. flag)
    call MPI_Info_free(info E)
    call MPI_Add_error_class(class E)
    call MPI_Add_error_string(class, 'our own' E)
    call MPI_Error_string(class, reason, length E)
    TRUE(reason == 'our own' .and. length == 7)
  end subroutine

  subroutine attributes()
    interface
      integer(c_intptr_t) function read_in_c(comm, keyval) bind(C)
        import
        integer(c_int), value :: comm, keyval
      end function
      integer(c_int) function set_in_c(comm, address) bind(C)
        import
        integer(c_int), value :: comm
        integer(c_intptr_t) :: address
      end function
    end interface
    HANDLE(MPI_Comm) :: twin
    HANDLE(MPI_Datatype) :: datatype
    integer(AINT), save :: state = 3
    integer(AINT) :: value, address
    integer :: ours, theirs
    logical :: flag

    call MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, value, flag E)
    TRUE(flag .and. value == huge(0))
    call MPI_Comm_create_keyval(copy, delete, ours, state E)
    call MPI_Comm_set_attr(MPI_COMM_WORLD, ours, WIDE E)
    theirs = set_in_c(NUMBER(MPI_COMM_WORLD), address)
    call MPI_Comm_get_attr(MPI_COMM_WORLD, theirs, value, flag E)
    TRUE(flag .and. value == address)

    ! The keyval from C copies by MPI_COMM_DUP_FN, and the copy outlives the original.
    call MPI_Comm_set_attr(MPI_COMM_WORLD, theirs, -WIDE E)
    call MPI_Comm_dup(MPI_COMM_WORLD, twin E)
    call MPI_Comm_delete_attr(MPI_COMM_WORLD, theirs E)
    call MPI_Comm_get_attr(twin, theirs, value, flag E)
    TRUE(flag .and. value == -WIDE)
    TRUE(read_in_c(NUMBER(twin), ours) == WIDE + 3)
    call MPI_Comm_free(twin E)
    call MPI_Comm_free_keyval(ours E)
    TRUE(deleted == WIDE + 3 .and. ours == MPI_KEYVAL_INVALID)

    call MPI_Type_create_keyval(MPI_TYPE_DUP_FN, MPI_TYPE_NULL_DELETE_FN, ours, state E)
    call MPI_Type_set_attr(MPI_REAL, ours, WIDE E)
    call MPI_Type_dup(MPI_REAL, datatype E)
    call MPI_Type_get_attr(datatype, ours, value, flag E)
    TRUE(flag .and. value == WIDE)
    call MPI_Type_free(datatype E)
  end subroutine

  subroutine handlers()
    HANDLE(MPI_Errhandler) :: handler
    HANDLE(MPI_Comm) :: comm
    HANDLE(MPI_Request) :: request
    STATUS(status)
    integer(AINT), save :: state = 42
    integer :: count
    logical :: flag

    call MPI_Comm_dup(MPI_COMM_WORLD, comm E)
    call MPI_Comm_create_errhandler(on_comm, handler E)
    call MPI_Comm_set_errhandler(comm, handler E)
    call MPI_Errhandler_free(handler E)
    call MPI_Send(rank, 1, MPI_INTEGER, ranks, 0, comm, error)
    TRUE(error == MPI_ERR_RANK .and. handled == error .and. handled_object == NUMBER(comm))

    call MPI_Grequest_start(query, release, cancel, state, request E)
    call MPI_Cancel(request E)
    call MPI_Grequest_complete(request E)
    call MPI_Wait(request, status E)
    call MPI_Test_cancelled(status, flag E)
    call MPI_Get_count(status, MPI_INTEGER, count E)
    TRUE(flag .and. count == 3 .and. FIELD(status, MPI_TAG) == 42 .and. deleted == 42)
  end subroutine

  subroutine memory()
    type(c_ptr) :: base, detached
    integer, pointer :: block(:)
    integer :: size
#if defined(MPICH) && !defined(MPI_F08)
    integer(AINT) :: address
    call MPI_Alloc_mem(4000_AINT, MPI_INFO_NULL, address E)
    base = transfer(address, base)
#else
    call MPI_Alloc_mem(4000_AINT, MPI_INFO_NULL, base E)
#endif
    call c_f_pointer(base, block, [1000])
    call MPI_Buffer_attach(block, 4000 E)
    call MPI_Buffer_detach(detached, size E)
    TRUE(size == 4000)
#ifdef MPI_F08
    TRUE(c_associated(detached, base))
#endif
    call MPI_Free_mem(block E)
  end subroutine

  subroutine windows()
    HANDLE(MPI_Win) :: win
    HANDLE(MPI_Errhandler) :: handler
    integer, asynchronous, save :: exposed(2) = -1
    integer(AINT) :: base, value, state = 0
    integer :: keyval
    logical :: flag

    call MPI_Win_create(exposed, 8_AINT, 4, MPI_INFO_NULL, MPI_COMM_WORLD, win E)
    call MPI_Win_fence(0, win E)
    call MPI_Put(rank, 1, MPI_INTEGER, right, 1_AINT, 1, MPI_INTEGER, win E)
    call MPI_Win_fence(0, win E)
    TRUE(all(exposed == [-1, left]))

    call MPI_Get_address(exposed, base E)
    call MPI_Win_get_attr(win, MPI_WIN_BASE, value, flag E)
    TRUE(flag .and. value == base)
    call MPI_Win_get_attr(win, MPI_WIN_SIZE, value, flag E)
    TRUE(value == 8)
    call MPI_Win_get_attr(win, MPI_WIN_DISP_UNIT, value, flag E)
    TRUE(value == 4)
    call MPI_Win_create_keyval(MPI_WIN_NULL_COPY_FN, MPI_WIN_NULL_DELETE_FN, keyval, state E)
    call MPI_Win_set_attr(win, keyval, WIDE E)
    call MPI_Win_get_attr(win, keyval, value, flag E)
    TRUE(value == WIDE)

    call MPI_Win_create_errhandler(on_window, handler E)
    call MPI_Win_set_errhandler(win, handler E)
    call MPI_Win_call_errhandler(win, MPI_ERR_OTHER E)
    TRUE(handled == MPI_ERR_OTHER .and. handled_object == NUMBER(win))
    call MPI_Win_free(win E)
    TRUE(win == MPI_WIN_NULL)
  end subroutine

  subroutine files()
    HANDLE(MPI_File) :: file
    HANDLE(MPI_Errhandler) :: handler
    HANDLE(MPI_Datatype) :: etype, filetype
    character(MPI_MAX_DATAREP_STRING) :: datarep
    integer(MPI_OFFSET_KIND) :: offset
    integer :: got(3)
    logical :: flag

    call MPI_File_open(MPI_COMM_WORLD, 'a file  ', MPI_MODE_CREATE + MPI_MODE_RDWR + MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, file, error)
    inquire (file='a file', exist=flag)
    TRUE(error == MPI_SUCCESS .and. flag)
    call MPI_File_set_view(file, 8_MPI_OFFSET_KIND, MPI_INTEGER, MPI_INTEGER, 'native ', MPI_INFO_NULL E)
    call MPI_File_get_view(file, offset, etype, filetype, datarep E)
    TRUE(offset == 8 .and. etype == MPI_INTEGER .and. datarep == 'native')
    call MPI_File_set_atomicity(file, .true. E)
    call MPI_File_get_atomicity(file, flag E)
    offset = rank
    call MPI_File_write_at_all(file, offset, rank + 5, 1, MPI_INTEGER, MPI_STATUS_IGNORE E)
    call MPI_Barrier(MPI_COMM_WORLD E)
    call MPI_File_read(file, got, 3, MPI_INTEGER, MPI_STATUS_IGNORE E)
    TRUE(flag .and. all(got == [5, 6, 7]))

    call MPI_File_create_errhandler(on_file, handler E)
    call MPI_File_set_errhandler(file, handler E)
    call MPI_File_call_errhandler(file, MPI_ERR_IO E)
    TRUE(handled == MPI_ERR_IO .and. handled_object == NUMBER(file))
    call MPI_File_close(file E)
    TRUE(file == MPI_FILE_NULL)
  end subroutine

  ! Each child reports its arguments.
  subroutine be_child()
    character(20) :: line, argument
    integer :: i
    line = '>'
    do i = 1, command_argument_count()
      call get_command_argument(i, argument)
      line = trim(line)//trim(argument)//'|'
    end do
    call MPI_Send(line, len(line), MPI_CHARACTER, 0, 0, parent E)
    call MPI_Comm_disconnect(parent E)
  end subroutine

  subroutine hear(children, lines)
    HANDLE(MPI_Comm) :: children
    character(*) :: lines(:)
    character(20) :: line
    integer :: i
    do i = 1, size(lines)
      call MPI_Recv(line, len(line), MPI_CHARACTER, i - 1, 0, children, MPI_STATUS_IGNORE E)
      TRUE(line == lines(i))
    end do
    call MPI_Comm_disconnect(children E)
  end subroutine

  subroutine spawning()
    HANDLE(MPI_Comm) :: children
    character(1000) :: programs(2)
    character(8) :: table(2, 3)
    integer :: codes(2)

    if (rank /= 0) return
    call get_command_argument(0, programs(1))
    programs(2) = programs(1)
    table(1, :) = [character(8) :: 'a', 'b c', '']
    table(2, :) = [character(8) :: 'd', '', '']
    codes = -1
    call MPI_Comm_spawn_multiple(2, programs, table, [1, 1], [MPI_INFO_NULL, MPI_INFO_NULL], 0, MPI_COMM_SELF, children, codes E)
    TRUE(all(codes == MPI_SUCCESS))
    call hear(children, [character(8) :: '>a|b c|', '>d|'])
    call MPI_Comm_spawn(programs(1), MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, MPI_COMM_SELF, children, MPI_ERRCODES_IGNORE E)
    call hear(children, ['>'])
  end subroutine

#ifndef MPI_F08
  ! MPI 1 has plain integers where its successors have addresses.
  subroutine removed_calls()
    integer :: keyval, twin, datatype, narrow(2), displacements(2)
    integer(AINT) :: value
    logical :: flag

    narrow = 9
    call MPI_Keyval_create(MPI_DUP_FN, MPI_NULL_DELETE_FN, keyval, 0 E)
    call MPI_Attr_put(MPI_COMM_WORLD, keyval, -7 E)
    call MPI_Comm_dup(MPI_COMM_WORLD, twin E)
    call MPI_Attr_get(twin, keyval, narrow(1), flag E)
    call MPI_Comm_get_attr(twin, keyval, value, flag E)
    TRUE(all(narrow == [-7, 9]) .and. value == -7)
    displacements = [-4, 8]
    call MPI_Type_struct(2, [1, 1], displacements, [MPI_INTEGER, MPI_REAL], datatype E)
    call MPI_Type_extent(datatype, narrow(1) E)
    TRUE(all(narrow == [16, 9]))
  end subroutine
#endif
end program
