/* Statuses. Their counts are with the datatypes. */
#include "front.h"

_Static_assert(sizeof(MPI_Status) == MPI_F_STATUS_SIZE * sizeof(MPI_Fint), "Fortran's status has the layout of C's");

int PMPI_Test_cancelled(const MPI_Status *status, int *flag)
{
	CHECK(NULL, STATUS_GIVEN(status));
	CHECK(NULL, NOT_NULL(flag));
	*flag = status_cancelled(status);
	return MPI_SUCCESS;
}

int PMPI_Status_set_cancelled(MPI_Status *status, int flag)
{
	CHECK(NULL, STATUS_GIVEN(status));
	status_hide(status, status_bytes(status), flag);
	return MPI_SUCCESS;
}

int PMPI_Status_c2f(const MPI_Status *c_status, MPI_Fint *f_status)
{
	CHECK(NULL, STATUS_GIVEN(c_status));
	CHECK(NULL, NOT_NULL(f_status));
	memcpy(f_status, c_status, sizeof *c_status);
	return MPI_SUCCESS;
}

int PMPI_Status_c2f08(const MPI_Status *c_status, MPI_F08_status *f08_status) { return PMPI_Status_c2f(c_status, (MPI_Fint *)f08_status); }
int PMPI_Status_f082c(const MPI_F08_status *f08_status, MPI_Status *c_status) { return PMPI_Status_f2c((const MPI_Fint *)f08_status, c_status); }
int PMPI_Status_f082f(const MPI_F08_status *f08_status, MPI_Fint *f_status) { return PMPI_Status_c2f(f08_status, f_status); }
int PMPI_Status_f2f08(const MPI_Fint *f_status, MPI_F08_status *f08_status) { return PMPI_Status_f2c(f_status, f08_status); }

int PMPI_Status_f2c(const MPI_Fint *f_status, MPI_Status *c_status)
{
	CHECK(NULL, STATUS_GIVEN(c_status));
	CHECK(NULL, NOT_NULL(f_status));
	memcpy(c_status, f_status, sizeof *c_status);
	return MPI_SUCCESS;
}
