/* C's side of the attributes in bindings.F90. */
#include <mpi.h>

MPI_Aint read_in_c(MPI_Fint comm, int keyval)
{
	MPI_Aint *value;
	int found;
	MPI_Comm_get_attr(MPI_Comm_f2c(comm), keyval, &value, &found);
	return found ? *value : 0;
}

/* Returns a new keyval, whose attribute is an address. */
int set_in_c(MPI_Fint comm, MPI_Aint *address)
{
	static int place;
	int keyval;
	MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, &keyval, 0);
	MPI_Comm_set_attr(MPI_Comm_f2c(comm), keyval, &place);
	MPI_Get_address(&place, address);
	return keyval;
}
