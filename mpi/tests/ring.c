/* The least that a job does. */
#include "check.h"

int main(void)
{
	int flag;
	OK(MPI_Initialized(&flag));
	EQUAL(flag, 0);
	begin();
	int token = -1, previous = (rank + size - 1) % size;
	OK(MPI_Sendrecv(&rank, 1, MPI_INT, (rank + 1) % size, 0, &token, 1, MPI_INT, previous, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
	EQUAL(token, previous);
	OK(MPI_Initialized(&flag));
	EQUAL(flag, 1);
	OK(MPI_Finalized(&flag));
	EQUAL(flag, 0);
	OK(end());
	OK(MPI_Finalized(&flag));
	EQUAL(flag, 1);
	return 0;
}
