/* It is both C and C++. */
#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv)
{
	char library[MPI_MAX_LIBRARY_VERSION_STRING];
	int rank, length, sum;
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
	MPI_Get_library_version(library, &length);
	if (rank == 0)
		printf("the ranks add up to %d on %s\n", sum, library);
	return MPI_Finalize();
}
