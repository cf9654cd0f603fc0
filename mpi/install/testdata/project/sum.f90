program sum_ranks
  use mpi_f08
  implicit none
  integer :: rank, total, length
  character(MPI_MAX_LIBRARY_VERSION_STRING) :: library

  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call MPI_Reduce(rank, total, 1, MPI_INTEGER, MPI_SUM, 0, MPI_COMM_WORLD)
  call MPI_Get_library_version(library, length)
  if (rank == 0) print '(a, i0, 2a)', 'the ranks add up to ', total, ' on ', library(:length)
  call MPI_Finalize()
end program
