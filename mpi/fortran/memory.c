/* The calls that give an address, or keep one. */
#include "binding.h"

bool has_gaps(const struct descriptor *array)
{
	if (!array->address) /* it is not allocated, and has no bounds */
		return false;
	bool gaps = false;
	ptrdiff_t elements = 1;
	for (int i = 0; i < array->rank; i++) {
		ptrdiff_t extent = array->dimensions[i].upper - array->dimensions[i].lower + 1;
		if (extent <= 0) /* it is empty, or of assumed size */
			return false;
		gaps |= extent > 1 && array->dimensions[i].stride != elements;
		elements *= extent;
	}
	return gaps || (elements > 1 && array->span > (ptrdiff_t)array->element_bytes); /* as in a pointer to components */
}

void refuse_gaps(const char *call, MPI_Fint *request, MPI_Fint *ierror)
{
	if (request)
		*request = PMPI_Request_c2f(MPI_REQUEST_NULL);
	give_code(ierror, muster_refuse(call, MPI_ERR_BUFFER, "a buffer is an array section with gaps: pass its first element and a datatype, or a copy"));
}

/* Only mpi_f08 can take the buffer's address. The others pass the buffer, or anything else. */
EXPORT void pmpi_buffer_detach_f08_(void **buffer_addr, int *size, MPI_Fint *ierror) { give_code(ierror, PMPI_Buffer_detach(buffer_addr, size)); }

EXPORT void pmpi_buffer_detach_(void *buffer_addr, int *size, MPI_Fint *ierror)
{
	(void)buffer_addr;
	pmpi_buffer_detach_f08_(&(void *){NULL}, size, ierror);
}

EXPORT void pmpix_comm_ishrink_(MPI_Fint *comm, MPI_Fint *newcomm, MPI_Fint *request, MPI_Fint *ierror)
{
	MPI_Request made = MPI_REQUEST_NULL;
	give_code(ierror, muster_comm_ishrink(PMPI_Comm_f2c(*comm), newcomm, &made));
	*request = PMPI_Request_c2f(made);
}

/* The call itself makes the compiler store the variable, and load it again. */
EXPORT void pmpi_f_sync_reg_(void *buf) { (void)buf; }
