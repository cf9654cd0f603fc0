/* The code of the Fortran module muster. Arrays and texts come as descriptors, whose header comes with gfortran. */
#include "front.h"
#include "../recovery/muster.h"

#if __has_include(<ISO_Fortran_binding.h>)
#include <ISO_Fortran_binding.h>
#include <limits.h>

/* The module's type muster_piece. Fortran copies it, so its name is pointed to only during a call. */
union piece {
	struct {
		muster_piece c; /* its type is null unless a predefined one fits */
		int element_bytes;
		char name[256];
	};
	int64_t opaque[100];
};

_Static_assert(sizeof(union piece) == sizeof((union piece){0}.opaque), "the module has room for it");

/* Returns a text without its trailing blanks. The caller frees it. */
static char *text_of(const CFI_cdesc_t *text)
{
	size_t length = text->elem_len;
	while (length > 0 && ((char *)text->base_addr)[length - 1] == ' ')
		length--;
	return copy_text(length ? text->base_addr : "", length);
}

static MPI_Datatype type_of(CFI_type_t type)
{
	switch (type) {
	case CFI_type_int8_t: return MPI_INT8_T;
	case CFI_type_int16_t: return MPI_INT16_T;
	case CFI_type_int32_t: return MPI_INT32_T;
	case CFI_type_int64_t: return MPI_INT64_T;
	case CFI_type_float: return MPI_FLOAT;
	case CFI_type_double: return MPI_DOUBLE;
	case CFI_type_float_Complex: return MPI_C_FLOAT_COMPLEX;
	case CFI_type_double_Complex: return MPI_C_DOUBLE_COMPLEX;
	case CFI_type_Bool: return MPI_C_BOOL;
	default: return MPI_DATATYPE_NULL;
	}
}

/* A column-major array is the row-major one with its dimensions reversed. */
static int describe(union piece *p, const CFI_cdesc_t *name, const CFI_cdesc_t *data)
{
	char *text = text_of(name);
	bool fits = strlen(text) < sizeof p->name;
	strcpy(p->name, fits ? text : "");
	free(text);
	if (!fits)
		return REFUSE(MPI_ERR_ARG, "the name has more than %zu characters", sizeof p->name - 1);
	if (data->elem_len > INT_MAX)
		return REFUSE(MPI_ERR_ARG, "\"%s\" has elements of 2 GiB or more", p->name);
	p->element_bytes = data->elem_len;
	p->c = (muster_piece){.data = data->base_addr, .type = type_of(data->type), .ndims = data->rank};
	for (int d = 0; d < data->rank; d++) {
		const CFI_dim_t *dimension = &data->dim[data->rank - 1 - d];
		p->c.shape[d] = p->c.size[d] = dimension->extent > 0 ? dimension->extent : 0;
		p->c.stride[d] = dimension->sm;
	}
	return MPI_SUCCESS;
}

static int read_reversed(int64_t into[], const union piece *p, const CFI_cdesc_t *list, const char *what)
{
	int n = p->c.ndims;
	if (list->dim[0].extent != n)
		return REFUSE(MPI_ERR_DIMS, "\"%s\" has %d dimensions, and its %s %d", p->name, n, what, (int)list->dim[0].extent);
	for (int d = 0; d < n; d++) {
		const void *number = (char *)list->base_addr + d * list->dim[0].sm;
		into[n - 1 - d] = list->elem_len == sizeof(int) ? *(const int *)number : *(const int64_t *)number;
	}
	return MPI_SUCCESS;
}

EXPORT union piece muster_fortran_whole(const CFI_cdesc_t *name, const CFI_cdesc_t *data)
{
	union piece p = {0};
	recovery_require("muster_piece", describe(&p, name, data));
	return p;
}

EXPORT union piece muster_fortran_box(const CFI_cdesc_t *name, const CFI_cdesc_t *data, const CFI_cdesc_t *shape, const CFI_cdesc_t *start)
{
	union piece p = muster_fortran_whole(name, data);
	recovery_require("muster_piece", read_reversed(p.c.shape, &p, shape, "shape"));
	recovery_require("muster_piece", read_reversed(p.c.start, &p, start, "start"));
	return p;
}

/* Two interfaces cannot share a binding label. */
EXPORT __typeof__(muster_fortran_box) muster_fortran_large_box __attribute__((alias("muster_fortran_box")));

EXPORT union piece muster_fortran_constant(const union piece *p)
{
	union piece constant = *p;
	constant.c.constant = true;
	return constant;
}

/* The pieces of one call. */
struct list {
	int count;
	muster_piece *pieces;
};

static struct list list_of(const char *call, const CFI_cdesc_t *given)
{
	if (given->rank > 1)
		recovery_require(call, REFUSE(MPI_ERR_ARG, "the pieces must be one, or a list of one dimension"));
	struct list l = {.count = given->rank == 0 ? 1 : given->dim[0].extent > 0 ? given->dim[0].extent : 0};
	l.pieces = allocate(l.count, sizeof *l.pieces);
	for (int i = 0; i < l.count; i++) {
		const union piece *p = (void *)((char *)given->base_addr + (i ? i * given->dim[0].sm : 0));
		if (!datatype_of(p->c.type) && p->c.type != MPI_DATATYPE_NULL)
			recovery_require(call, REFUSE(MPI_ERR_ARG, "piece %d was not made by muster_piece", i + 1));
		l.pieces[i] = p->c;
		l.pieces[i].name = p->name;
		if (p->c.type == MPI_DATATYPE_NULL) {
			recovery_require(call, PMPI_Type_contiguous(p->element_bytes, MPI_BYTE, &l.pieces[i].type));
			PMPI_Type_commit(&l.pieces[i].type);
		}
	}
	return l;
}

static void list_free(struct list l)
{
	for (int i = 0; i < l.count; i++)
		if (!datatype_of(l.pieces[i].type)->object.predefined)
			PMPI_Type_free(&l.pieces[i].type);
	free(l.pieces);
}

EXPORT void muster_fortran_save(int step, const CFI_cdesc_t *pieces)
{
	struct list l = list_of("muster_save", pieces);
	muster_save(step, l.count, l.pieces);
	list_free(l);
}

EXPORT void muster_fortran_load(int *step, const CFI_cdesc_t *pieces)
{
	struct list l = list_of("muster_load", pieces);
	muster_load(step, l.count, l.pieces);
	list_free(l);
}

EXPORT void muster_fortran_length(const CFI_cdesc_t *name, int64_t *length)
{
	char *text = text_of(name);
	muster_length(text, length);
	free(text);
}

EXPORT void muster_fortran_set(const CFI_cdesc_t *option, const CFI_cdesc_t *value)
{
	char *name = text_of(option), *text = text_of(value);
	muster_set(name, text);
	free(name);
	free(text);
}

EXPORT bool muster_fortran_run(MPI_Fint *comm)
{
	MPI_Comm handle = PMPI_Comm_f2c(*comm);
	bool more = recovery_run(&handle, comm);
	*comm = PMPI_Comm_c2f(handle);
	return more;
}

EXPORT __typeof__(muster_fortran_run) muster_fortran_run_f08 __attribute__((alias("muster_fortran_run")));

EXPORT void muster_fortran_flush(void) { muster_flush(); }
EXPORT bool muster_fortran_interrupted(void) { return muster_interrupted(); }
EXPORT bool muster_fortran_replacement(void) { return muster_replacement(); }

#endif
