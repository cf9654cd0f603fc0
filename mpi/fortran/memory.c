/* The calls that differ in what they say of memory. */
#include "binding.h"

/* Only mpi_f08 can take the buffer's address. The others pass the buffer, or anything else. */
EXPORT void pmpi_buffer_detach_f08_(void **buffer_addr, int *size, MPI_Fint *ierror) { give_code(ierror, PMPI_Buffer_detach(buffer_addr, size)); }

EXPORT void pmpi_buffer_detach_(void *buffer_addr, int *size, MPI_Fint *ierror)
{
	(void)buffer_addr;
	pmpi_buffer_detach_f08_(&(void *){NULL}, size, ierror);
}

/* The call itself makes the compiler store the variable, and load it again. */
EXPORT void pmpi_f_sync_reg_(void *buf) { (void)buf; }
