/* Fortran's bindings, with the binary interface of Open MPI's. One wrapper serves mpif.h, mpi and mpi_f08, since their
 * arguments are laid out alike. A wrapper is generated unless a file here defines it, by its name in the profiling
 * interface, on a line that begins with EXPORT. A name that ends in f08_ is for mpi_f08 alone.
 *
 * A logical is an int that is 0 or 1, and a status is C's. The lengths of strings follow the other arguments. */
#ifndef BINDING_H
#define BINDING_H

#include <mpi.h>
#include <mpi-ext.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#include "predefined.h"
#include "handle.h"
#include "foreign.h"

#define EXPORT __attribute__((visibility("default")))

/* ierror is optional in mpi_f08. */
static inline int give_code(MPI_Fint *ierror, int code)
{
	if (ierror)
		*ierror = code;
	return code;
}

static inline void *buffer_to_c(void *buffer)
{
	return buffer == &mpi_fortran_bottom_ ? MPI_BOTTOM : buffer == &mpi_fortran_in_place_ ? MPI_IN_PLACE : buffer;
}

/* Programs confuse the two sentinels, which are one in C. */
static inline MPI_Status *status_to_c(void *status)
{
	return status == &mpi_fortran_status_ignore_ || status == &mpi_fortran_statuses_ignore_ ? MPI_STATUS_IGNORE : status;
}

static inline int *weights_to_c(int *weights)
{
	return weights == &mpi_fortran_unweighted_ ? MPI_UNWEIGHTED : weights == &mpi_fortran_weights_empty_ ? MPI_WEIGHTS_EMPTY : weights;
}

static inline struct degrees degrees(const MPI_Fint *comm) { return muster_comm_degrees(PMPI_Comm_f2c(*comm)); }

/* How gfortran, from version 8, passes an argument of any rank. */
struct descriptor {
	void *address;
	size_t offset, element_bytes;
	int version;
	signed char rank, type;
	short attribute;
	ptrdiff_t span; /* the bytes in a stride of 1 */
	struct {
		ptrdiff_t stride, lower, upper;
	} dimensions[];
};

bool has_gaps(const struct descriptor *array);
/* Raises the error, and makes the request null if the call has one. */
void refuse_gaps(const char *call, MPI_Fint *request, MPI_Fint *ierror);

/* Zeroed memory. Without it the job ends. */
void *reserve(size_t count, size_t size);

/* A pointer that is OWNED is freed at the end of its block. */
#define OWNED __attribute__((cleanup(free_owned)))
static inline void free_owned(void *pointer) { free(*(void **)pointer); }

/* Declares an array and its name_count, and sets its elements to an expression in i. A short one is on the stack. */
#define ARRAY_OF(type, name, length, element) \
	int name##_count = (length); \
	type name##_short[64]; \
	OWNED type *name##_long = name##_count > 64 ? reserve(name##_count, sizeof(type)) : NULL; \
	type *name = name##_long ? name##_long : name##_short; \
	name[0] = 0; /* or an empty one draws a warning */ \
	for (int i = 0; i < name##_count; i++) \
		name[i] = (element)

/* No call gives a longer one. */
enum { LONGEST_STRING = MPI_MAX_PORT_NAME };

/* Both return a copy without the trailing blanks. The first drops the leading ones too. */
char *string_to_c(const char *text, int length);
char *name_to_c(const char *text, int length);
/* Cuts the text to the length, or pads it with blanks. */
void string_to_fortran(char *padded, int length, const char *text);

#endif
