/* Spawns one copy of itself. Any error is fatal. */
#include <mpi.h>

int main(int argc, char **argv)
{
	MPI_Comm twin;
	MPI_Init(&argc, &argv);
	MPI_Comm_get_parent(&twin);
	if (twin == MPI_COMM_NULL)
		MPI_Comm_spawn(argv[0], MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, MPI_COMM_SELF, &twin, MPI_ERRCODES_IGNORE);
	MPI_Comm_disconnect(&twin);
	return MPI_Finalize();
}
