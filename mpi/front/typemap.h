/* Building derived datatypes: datatype_new, then its members, then datatype_measure and datatype_publish. */
#ifndef TYPEMAP_H
#define TYPEMAP_H

#include <limits.h>

/* The arguments of a constructor, in the order in which MPI_Type_get_contents returns them. */
struct recipe {
	int combiner;
	struct {
		const int *values;
		int count;
	} integers[6];
	const MPI_Aint *addresses;
	const MPI_Datatype *types;
	int address_count, type_count;
};

/* What a datatype keeps of its recipe. It holds the types. */
struct contents {
	int combiner, integer_count, address_count, type_count;
	int *integers;
	MPI_Aint *addresses;
	struct datatype **types;
};

/* Returns a datatype that has room for so many members, and repeats them once. */
struct datatype *datatype_new(int members);
/* Appends length copies of type, which it holds. */
void datatype_add(struct datatype *t, MPI_Aint displacement, MPI_Count length, struct datatype *type);
/* Works out the sizes and bounds from the members. With padded, the extent is rounded up to the alignment. */
void datatype_measure(struct datatype *t, bool padded);
/* Sets the bounds of a measured datatype. */
void datatype_resize(struct datatype *t, MPI_Aint lb, MPI_Aint extent);
/* Gives the program a measured datatype, or frees it if it is too large. */
int datatype_publish(struct datatype *t, const struct recipe *recipe, MPI_Datatype *handle);

/* A visitor is given copies of a datatype that has data, and says whether it wants their members one by one. */
enum step { STEP_INTO, STEP_OVER, STEP_STOP };
typedef enum step visitor(void *state, const struct datatype *type, uintptr_t address, MPI_Count copies);
/* Visits count copies of a datatype in the order of their data. */
void datatype_walk(const struct datatype *type, uintptr_t address, MPI_Count count, visitor *visit, void *state);

/* a*b, or if that overflows a value that makes a datatype too large. */
static inline MPI_Aint scaled(MPI_Aint a, MPI_Aint b)
{
	MPI_Aint product;
	return __builtin_mul_overflow(a, b, &product) ? INT64_MAX : product;
}

static inline int int_or_undefined(MPI_Count n) { return n > INT_MAX ? MPI_UNDEFINED : n; }

#define COUNT_GIVEN(n) ((n) >= 0 ? MPI_SUCCESS : REFUSE(MPI_ERR_COUNT, "%s is %lld", #n, (long long)(n)))

#endif
