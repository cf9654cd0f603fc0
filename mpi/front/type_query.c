/* What a program may ask of a datatype, and addresses. */
#include "front.h"
#include "typemap.h"

#include <stdio.h>

int PMPI_Type_size(MPI_Datatype datatype, int *size)
{
	DATATYPE(t, datatype);
	CHECK(NULL, NOT_NULL(size));
	*size = int_or_undefined(t->size);
	return MPI_SUCCESS;
}

int PMPI_Type_size_x(MPI_Datatype datatype, MPI_Count *size)
{
	DATATYPE(t, datatype);
	CHECK(NULL, NOT_NULL(size));
	*size = t->size;
	return MPI_SUCCESS;
}

/* Is the body of a function that returns two fields, each through the parameter of the same name. */
#define RETURN_FIELDS(first, second) \
	DATATYPE(t, datatype); \
	CHECK(NULL, NOT_NULL(first)); \
	CHECK(NULL, NOT_NULL(second)); \
	*first = t->first; \
	*second = t->second; \
	return MPI_SUCCESS

int PMPI_Type_get_extent(MPI_Datatype datatype, MPI_Aint *lb, MPI_Aint *extent) { RETURN_FIELDS(lb, extent); }
int PMPI_Type_get_extent_x(MPI_Datatype datatype, MPI_Count *lb, MPI_Count *extent) { RETURN_FIELDS(lb, extent); }
int PMPI_Type_get_true_extent(MPI_Datatype datatype, MPI_Aint *true_lb, MPI_Aint *true_extent) { RETURN_FIELDS(true_lb, true_extent); }
int PMPI_Type_get_true_extent_x(MPI_Datatype datatype, MPI_Count *true_lb, MPI_Count *true_extent) { RETURN_FIELDS(true_lb, true_extent); }

static int give_address(MPI_Aint *address, MPI_Aint value)
{
	TRY(NOT_NULL(address));
	*address = value;
	return MPI_SUCCESS;
}

int PMPI_Type_extent(MPI_Datatype datatype, MPI_Aint *extent)
{
	DATATYPE(t, datatype);
	return RAISE(NULL, give_address(extent, t->extent));
}

int PMPI_Type_lb(MPI_Datatype datatype, MPI_Aint *displacement)
{
	DATATYPE(t, datatype);
	return RAISE(NULL, give_address(displacement, t->lb));
}

int PMPI_Type_ub(MPI_Datatype datatype, MPI_Aint *displacement)
{
	DATATYPE(t, datatype);
	return RAISE(NULL, give_address(displacement, t->lb + t->extent));
}

int PMPI_Get_address(const void *location, MPI_Aint *address) { return RAISE(NULL, give_address(address, (MPI_Aint)location)); }
int PMPI_Address(void *location, MPI_Aint *address) { return RAISE(NULL, give_address(address, (MPI_Aint)location)); }
MPI_Aint PMPI_Aint_add(MPI_Aint base, MPI_Aint disp) { return (uintptr_t)base + disp; }
MPI_Aint PMPI_Aint_diff(MPI_Aint addr1, MPI_Aint addr2) { return (uintptr_t)addr1 - addr2; }

int PMPI_Type_get_envelope(MPI_Datatype datatype, int *num_integers, int *num_addresses, int *num_datatypes, int *combiner)
{
	DATATYPE(t, datatype);
	if (!num_integers || !num_addresses || !num_datatypes || !combiner)
		return RAISE(NULL, REFUSE(MPI_ERR_ARG, "the place for a result is NULL"));
	struct contents c = t->contents ? *t->contents : (struct contents){.combiner = MPI_COMBINER_NAMED};
	*num_integers = c.integer_count;
	*num_addresses = c.address_count;
	*num_datatypes = c.type_count;
	*combiner = c.combiner;
	return MPI_SUCCESS;
}

int PMPI_Type_get_contents(MPI_Datatype datatype, int max_integers, int max_addresses, int max_datatypes, int integers[], MPI_Aint addresses[],
			   MPI_Datatype datatypes[])
{
	DATATYPE(t, datatype);
	const struct contents *c = t->contents;
	if (!c)
		return RAISE(NULL, REFUSE(MPI_ERR_TYPE, "%s is a named datatype, which has no contents", t->name));
	if ((integers ? max_integers : 0) < c->integer_count || (addresses ? max_addresses : 0) < c->address_count ||
	    (datatypes ? max_datatypes : 0) < c->type_count)
		return RAISE(NULL, REFUSE(MPI_ERR_ARG, "there is no room for %d integers, %d addresses and %d datatypes", c->integer_count,
					  c->address_count, c->type_count));
	for (int i = 0; i < c->integer_count; i++)
		integers[i] = c->integers[i];
	for (int i = 0; i < c->address_count; i++)
		addresses[i] = c->addresses[i];
	for (int i = 0; i < c->type_count; i++) {
		struct datatype *member = hold(c->types[i]);
		if (!member->object.predefined)
			member->handles++;
		datatypes[i] = member->object.handle;
	}
	return MPI_SUCCESS;
}

int PMPI_Type_set_name(MPI_Datatype datatype, const char *type_name)
{
	DATATYPE(t, datatype);
	CHECK(NULL, NOT_NULL(type_name));
	lock();
	snprintf(t->name, sizeof t->name, "%s", type_name);
	unlock();
	return MPI_SUCCESS;
}

int PMPI_Type_get_name(MPI_Datatype datatype, char *type_name, int *resultlen)
{
	const struct datatype *t = datatype_of(datatype);
	CHECK(NULL, datatype == MPI_DATATYPE_NULL ? MPI_SUCCESS : datatype_check(t));
	CHECK(NULL, NOT_NULL(type_name));
	CHECK(NULL, NOT_NULL(resultlen));
	lock();
	strcpy(type_name, t ? t->name : "MPI_DATATYPE_NULL");
	unlock();
	*resultlen = strlen(type_name);
	return MPI_SUCCESS;
}
