/* The constructors of datatypes, but for those of arrays. */
#include "front.h"
#include "typemap.h"

/* Open MPI rounds every extent up to the alignment, as the standard says. MPICH rounds only a struct's. */
enum { PADS_ALL = FACE_OPENMPI };

static int check_length(int length)
{
	return length >= 0 ? MPI_SUCCESS : REFUSE(MPI_ERR_ARG, "a block has the length %d", length);
}

/* Returns length copies of old, as a measured datatype. */
static struct datatype *copies(int length, struct datatype *old)
{
	struct datatype *t = datatype_new(1);
	datatype_add(t, 0, length, old);
	datatype_measure(t, false);
	return t;
}

int PMPI_Type_contiguous(int count, MPI_Datatype oldtype, MPI_Datatype *newtype)
{
	DATATYPE(old, oldtype);
	CHECK(NULL, COUNT_GIVEN(count));
	struct recipe r = {MPI_COMBINER_CONTIGUOUS, {{&count, 1}}, .types = &oldtype, .type_count = 1};
	return RAISE(NULL, datatype_publish(copies(count, old), &r, newtype));
}

int PMPI_Type_create_resized(MPI_Datatype oldtype, MPI_Aint lb, MPI_Aint extent, MPI_Datatype *newtype)
{
	DATATYPE(old, oldtype);
	struct datatype *t = copies(1, old);
	datatype_resize(t, lb, extent);
	struct recipe r = {MPI_COMBINER_RESIZED, .addresses = (MPI_Aint[]){lb, extent}, .address_count = 2, .types = &oldtype, .type_count = 1};
	return RAISE(NULL, datatype_publish(t, &r, newtype));
}

int PMPI_Type_dup(MPI_Datatype oldtype, MPI_Datatype *newtype)
{
	DATATYPE(old, oldtype);
	struct datatype *t = copies(1, old);
	t->committed = old->committed;
	CHECK(NULL, datatype_publish(t, &(struct recipe){MPI_COMBINER_DUP, .types = &oldtype, .type_count = 1}, newtype));
	int code = datatype_copy_attributes(old, t);
	if (code != MPI_SUCCESS) {
		drop(t);
		*newtype = MPI_DATATYPE_NULL;
	}
	return RAISE(NULL, code);
}

/* The stride is in bytes if the recipe has it as an address, and else in extents. */
static int vector(int count, int length, MPI_Aint stride, const struct recipe *r, MPI_Datatype *newtype)
{
	struct datatype *old = datatype_of(r->types[0]);
	TRY(COUNT_GIVEN(count));
	TRY(check_length(length));
	TRY(datatype_check(old));
	struct datatype *t = datatype_new(1);
	datatype_add(t, 0, count > 0 ? length : 0, old);
	if (count > 1 && length > 0) {
		t->repeats = count;
		t->stride = r->addresses ? stride : scaled(stride, old->extent);
	}
	datatype_measure(t, PADS_ALL);
	return datatype_publish(t, r, newtype);
}

int PMPI_Type_vector(int count, int blocklength, int stride, MPI_Datatype oldtype, MPI_Datatype *newtype)
{
	struct recipe r = {MPI_COMBINER_VECTOR, {{(int[]){count, blocklength, stride}, 3}}, .types = &oldtype, .type_count = 1};
	return RAISE(NULL, vector(count, blocklength, stride, &r, newtype));
}

static int hvector(int count, int length, MPI_Aint stride, MPI_Datatype oldtype, MPI_Datatype *newtype)
{
	struct recipe r = {MPI_COMBINER_HVECTOR, {{(int[]){count, length}, 2}}, &stride, &oldtype, 1, 1};
	return vector(count, length, stride, &r, newtype);
}

int PMPI_Type_create_hvector(int count, int blocklength, MPI_Aint stride, MPI_Datatype oldtype, MPI_Datatype *newtype)
{
	return RAISE(NULL, hvector(count, blocklength, stride, oldtype, newtype));
}

int PMPI_Type_hvector(int count, int blocklength, MPI_Aint stride, MPI_Datatype oldtype, MPI_Datatype *newtype)
{
	return RAISE(NULL, hvector(count, blocklength, stride, oldtype, newtype));
}

/* Every constructor of a list has a recipe of one form: the count, the lengths, the displacements in extents or in
 * bytes, and the types. A list of one length, or of one type, serves all blocks. */
static int list(const struct recipe *r, MPI_Datatype *newtype)
{
	int count = r->integers[0].values[0], length_count = r->integers[1].count;
	const int *lengths = r->integers[1].values, *indices = r->integers[2].values;
	TRY(COUNT_GIVEN(count));
	if (count > 0 && (!lengths || !r->types || (!indices && !r->addresses)))
		return REFUSE(MPI_ERR_ARG, "an array of lengths, displacements or types is NULL");
	for (int i = 0; i < length_count; i++)
		TRY(check_length(lengths[i]));
	for (int i = 0; i < r->type_count; i++)
		TRY(datatype_check(datatype_of(r->types[i])));
	struct datatype *t = datatype_new(count);
	if (r->type_count > 0)
		t->basic = datatype_of(r->types[0])->basic;
	for (int i = 0; i < count; i++) {
		struct datatype *old = datatype_of(r->types[i < r->type_count ? i : 0]);
		datatype_add(t, indices ? scaled(indices[i], old->extent) : r->addresses[i], lengths[i < length_count ? i : 0], old);
	}
	datatype_measure(t, PADS_ALL || r->combiner == MPI_COMBINER_STRUCT);
	return datatype_publish(t, r, newtype);
}

int PMPI_Type_indexed(int count, const int blocklengths[], const int displacements[], MPI_Datatype oldtype, MPI_Datatype *newtype)
{
	struct recipe r = {MPI_COMBINER_INDEXED, {{&count, 1}, {blocklengths, count}, {displacements, count}}, .types = &oldtype, .type_count = 1};
	return RAISE(NULL, list(&r, newtype));
}

int PMPI_Type_create_indexed_block(int count, int blocklength, const int displacements[], MPI_Datatype oldtype, MPI_Datatype *newtype)
{
	struct recipe r = {MPI_COMBINER_INDEXED_BLOCK, {{&count, 1}, {&blocklength, 1}, {displacements, count}}, .types = &oldtype, .type_count = 1};
	return RAISE(NULL, list(&r, newtype));
}

int PMPI_Type_create_hindexed_block(int count, int blocklength, const MPI_Aint displacements[], MPI_Datatype oldtype, MPI_Datatype *newtype)
{
	struct recipe r = {MPI_COMBINER_HINDEXED_BLOCK, {{&count, 1}, {&blocklength, 1}}, displacements, &oldtype, count, 1};
	return RAISE(NULL, list(&r, newtype));
}

static int hindexed(int count, const int lengths[], const MPI_Aint displacements[], MPI_Datatype oldtype, MPI_Datatype *newtype)
{
	return list(&(struct recipe){MPI_COMBINER_HINDEXED, {{&count, 1}, {lengths, count}}, displacements, &oldtype, count, 1}, newtype);
}

int PMPI_Type_create_hindexed(int count, const int blocklengths[], const MPI_Aint displacements[], MPI_Datatype oldtype, MPI_Datatype *newtype)
{
	return RAISE(NULL, hindexed(count, blocklengths, displacements, oldtype, newtype));
}

int PMPI_Type_hindexed(int count, int blocklengths[], MPI_Aint displacements[], MPI_Datatype oldtype, MPI_Datatype *newtype)
{
	return RAISE(NULL, hindexed(count, blocklengths, displacements, oldtype, newtype));
}

static int structure(int count, const int lengths[], const MPI_Aint displacements[], const MPI_Datatype types[], MPI_Datatype *newtype)
{
	return list(&(struct recipe){MPI_COMBINER_STRUCT, {{&count, 1}, {lengths, count}}, displacements, types, count, count}, newtype);
}

int PMPI_Type_create_struct(int count, const int blocklengths[], const MPI_Aint displacements[], const MPI_Datatype types[], MPI_Datatype *newtype)
{
	return RAISE(NULL, structure(count, blocklengths, displacements, types, newtype));
}

int PMPI_Type_struct(int count, int blocklengths[], MPI_Aint displacements[], MPI_Datatype types[], MPI_Datatype *newtype)
{
	return RAISE(NULL, structure(count, blocklengths, displacements, types, newtype));
}

/* The core hears of a datatype when it is first used. */
int PMPI_Type_commit(MPI_Datatype *datatype)
{
	CHECK(NULL, NOT_NULL(datatype));
	DATATYPE(t, *datatype);
	if (!t->committed)
		t->committed = true;
	return MPI_SUCCESS;
}

int PMPI_Type_free(MPI_Datatype *datatype)
{
	CHECK(NULL, NOT_NULL(datatype));
	DATATYPE(t, *datatype);
	if (t->handles == 0)
		return RAISE(NULL, REFUSE(MPI_ERR_TYPE, "the datatype is %s", t->object.predefined ? "predefined" : "freed already"));
	int code = --t->handles == 0 ? datatype_delete_attributes(t) : MPI_SUCCESS;
	if (code != MPI_SUCCESS) {
		t->handles++;
		return RAISE(NULL, code);
	}
	drop(t);
	*datatype = MPI_DATATYPE_NULL;
	return MPI_SUCCESS;
}
