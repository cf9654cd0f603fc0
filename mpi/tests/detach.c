/* MPI_Buffer_detach does not wait for ever for a rank that is in MPI_Finalize. ranks: 2 */
#include "check.h"

int main(void)
{
	static char data[1 << 22], room[sizeof data + MPI_BSEND_OVERHEAD];
	begin();
	if (rank == 0) {
		void *address;
		OK(MPI_Buffer_attach(room, sizeof room));
		OK(MPI_Bsend(data, sizeof data, MPI_CHAR, 1, 0, MPI_COMM_WORLD));
		OK(MPI_Buffer_detach(&address, &size));
	}
	return end();
}
