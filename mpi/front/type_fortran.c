/* The datatypes of Fortran's numbers, chosen by size or by precision and range, as gfortran has them. */
#include "front.h"
#include "typemap.h"

#include <float.h>

#define LENGTH(array) (int)(sizeof array / sizeof *array)

int PMPI_Type_match_size(int typeclass, int size, MPI_Datatype *datatype)
{
	const struct {
		int class;
		MPI_Datatype type;
	} sized[] = {
		{MPI_TYPECLASS_INTEGER, MPI_INTEGER1}, {MPI_TYPECLASS_INTEGER, MPI_INTEGER2},  {MPI_TYPECLASS_INTEGER, MPI_INTEGER4},
		{MPI_TYPECLASS_INTEGER, MPI_INTEGER8}, {MPI_TYPECLASS_REAL, MPI_REAL4},        {MPI_TYPECLASS_REAL, MPI_REAL8},
		{MPI_TYPECLASS_REAL, MPI_REAL16},      {MPI_TYPECLASS_COMPLEX, MPI_COMPLEX8},  {MPI_TYPECLASS_COMPLEX, MPI_COMPLEX16},
		{MPI_TYPECLASS_COMPLEX, MPI_COMPLEX32},
	};
	CHECK(NULL, NOT_NULL(datatype));
	for (int i = 0; i < LENGTH(sized); i++)
		if (sized[i].class == typeclass && datatype_of(sized[i].type)->size == size) {
			*datatype = sized[i].type;
			return MPI_SUCCESS;
		}
	return RAISE(NULL, REFUSE(MPI_ERR_ARG, "no datatype of class %d has %d bytes", typeclass, size));
}

/* Those that have been asked for. They are predefined, so the same arguments give the same handle. */
static struct datatype *selected;

static int select_kind(MPI_Datatype kind, const struct recipe *r, MPI_Datatype *newtype)
{
	struct datatype *t = datatype_new(1), *same;
	datatype_add(t, 0, 1, datatype_of(kind));
	datatype_measure(t, false);
	TRY(datatype_publish(t, r, newtype));
	const struct contents *c = t->contents;
	lock();
	for (same = selected; same; same = same->next)
		if (same->contents->combiner == c->combiner && !memcmp(same->contents->integers, c->integers, c->integer_count * sizeof(int)))
			break;
	if (!same) {
		t->object.predefined = t->committed = true;
		t->handles = 0;
		t->family = t->basic->family;
		t->next = selected;
		same = selected = t;
	}
	unlock();
	*newtype = same->object.handle;
	drop(t);
	return MPI_SUCCESS;
}

int PMPI_Type_create_f90_integer(int r, MPI_Datatype *newtype)
{
	if (r == MPI_UNDEFINED || r > 18)
		return RAISE(NULL, REFUSE(MPI_ERR_ARG, "no integer has the range %d", r));
	MPI_Datatype kind = r <= 2 ? MPI_INTEGER1 : r <= 4 ? MPI_INTEGER2 : r <= 9 ? MPI_INTEGER4 : MPI_INTEGER8;
	return RAISE(NULL, select_kind(kind, &(struct recipe){.combiner = MPI_COMBINER_F90_INTEGER, .integers = {{&r, 1}}}, newtype));
}

static int select_real(int combiner, int precision, int range, MPI_Datatype *newtype)
{
	const struct {
		int precision, range;
		MPI_Datatype real, complex;
	} kinds[] = {
		{6, 37, MPI_REAL4, MPI_COMPLEX8},
		{15, 307, MPI_REAL8, MPI_COMPLEX16},
		{LDBL_DIG, -LDBL_MIN_10_EXP, MPI_LONG_DOUBLE, MPI_C_LONG_DOUBLE_COMPLEX},
		{33, 4931, MPI_REAL16, MPI_COMPLEX32},
	};
	struct recipe r = {.combiner = combiner, .integers = {{&precision, 1}, {&range, 1}}};
	/* MPI_UNDEFINED is negative, so it asks for nothing. */
	for (int i = 0; i < LENGTH(kinds) && (precision != MPI_UNDEFINED || range != MPI_UNDEFINED); i++)
		if (precision <= kinds[i].precision && range <= kinds[i].range)
			return select_kind(combiner == MPI_COMBINER_F90_REAL ? kinds[i].real : kinds[i].complex, &r, newtype);
	return REFUSE(MPI_ERR_ARG, "no number has the precision %d and the range %d", precision, range);
}

int PMPI_Type_create_f90_real(int p, int r, MPI_Datatype *newtype) { return RAISE(NULL, select_real(MPI_COMBINER_F90_REAL, p, r, newtype)); }
int PMPI_Type_create_f90_complex(int p, int r, MPI_Datatype *newtype) { return RAISE(NULL, select_real(MPI_COMBINER_F90_COMPLEX, p, r, newtype)); }
