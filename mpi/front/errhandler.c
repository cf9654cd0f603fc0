/* Making and attaching error handlers. */
#include "front.h"

int PMPI_Comm_set_errhandler(MPI_Comm comm, MPI_Errhandler errhandler)
{
	COMM(c, comm);
	struct errhandler *handler = object_of(KIND_ERRHANDLER, errhandler), *old = c->errhandler;
	if (!handler)
		return RAISE(c, REFUSE(MPI_ERR_ARG, "the error handler is null, freed or no error handler"));
	c->errhandler = hold(handler);
	drop(old);
	return MPI_SUCCESS;
}
