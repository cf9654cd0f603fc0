! Makes the calls for which Open MPI's own Fortran library needs more of an MPI than its public functions.
subroutine add(in, inout, count, datatype)
  use mpi
  implicit none
  integer :: count, datatype, in(count), inout(count)
  if (datatype == MPI_INTEGER) inout = inout + in
end subroutine

program bindings
  use mpi
  implicit none
  external :: add
  integer :: rank, total, op, requests(2), round, length, real8, bytes, error
  integer, volatile :: heard
  integer(MPI_ADDRESS_KIND) :: tag_limit
  logical :: found
  character(MPI_MAX_OBJECT_NAME) :: name

  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  total = rank
  call MPI_Op_create(add, .true., op, error)
  call MPI_Allreduce(MPI_IN_PLACE, total, 1, MPI_INTEGER, op, MPI_COMM_WORLD, error)
  if (total /= 3) error stop 'the operator'

  call MPI_Recv_init(heard, 1, MPI_INTEGER, mod(rank + 2, 3), 0, MPI_COMM_WORLD, requests(1), error)
  do round = 1, 2
    call MPI_Start(requests(1), error)
    call MPI_Isend(round, 1, MPI_INTEGER, mod(rank + 1, 3), 0, MPI_COMM_WORLD, requests(2), error)
    call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE, error)
    if (heard /= round .or. requests(2) /= MPI_REQUEST_NULL) error stop 'the requests'
  end do

  call MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, tag_limit, found, error)
  if (.not. found .or. tag_limit /= huge(0)) error stop 'the attribute'
  call MPI_Comm_set_name(MPI_COMM_WORLD, 'all of us  ', error)
  call MPI_Comm_get_name(MPI_COMM_WORLD, name, length, error)
  if (name /= 'all of us' .or. length /= 9) error stop 'the name'
  call MPI_Type_match_size(MPI_TYPECLASS_REAL, 8, real8, error)
  call MPI_Type_size(real8, bytes, error)
  if (bytes /= 8) error stop 'the datatype'

  print '(a)', 'this rank has the right answers'
  call MPI_Finalize(error)
end program
