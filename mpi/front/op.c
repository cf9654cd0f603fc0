/* Operators: which datatypes the predefined ones take, and how a program's are called. */
#include "front.h"
#include "op.h"

struct op {
	struct object object;
	MPI_User_function *function; /* NULL in a predefined one */
	bool commutes, cxx, fortran;
	/* Of a predefined one. Those of windows take no family. */
	enum core_operation operation;
	unsigned families;
	const char *name;
};

static struct op *op_of(MPI_Op handle) { return object_of(KIND_OP, handle); }

static int op_check(const struct op *op) { return op ? MPI_SUCCESS : REFUSE(MPI_ERR_OP, "the operator is null, freed or no operator"); }

/* Characters and bytes count as integers, as in other libraries. */
enum {
	INTEGERS = 1 << FAMILY_SIGNED | 1 << FAMILY_UNSIGNED | 1 << FAMILY_BYTE,
	ORDERED = INTEGERS | 1 << FAMILY_FLOAT | 1 << FAMILY_QUAD,
	NUMBERS = ORDERED | 1 << FAMILY_COMPLEX | 1 << FAMILY_QUAD_COMPLEX,
	TRUTHS = INTEGERS | 1 << FAMILY_LOGICAL,
	PAIRS = 1 << FAMILY_PAIR
};

static void define(MPI_Op handle, const char *name, enum core_operation operation, unsigned families)
{
	struct op *op = allocate(1, sizeof *op);
	*op = (struct op){.commutes = families != 0, .operation = operation, .families = families, .name = name};
	object_define(KIND_OP, handle, &op->object);
}

__attribute__((constructor)) static void define_operators(void)
{
#define DEFINE(name, families) define(MPI_##name, "MPI_" #name, CORE_##name, families)
	DEFINE(SUM, NUMBERS);
	DEFINE(PROD, NUMBERS);
	DEFINE(MIN, ORDERED);
	DEFINE(MAX, ORDERED);
	DEFINE(BAND, INTEGERS);
	DEFINE(BOR, INTEGERS);
	DEFINE(BXOR, INTEGERS);
	DEFINE(LAND, TRUTHS);
	DEFINE(LOR, TRUTHS);
	DEFINE(LXOR, TRUTHS);
	DEFINE(MINLOC, PAIRS);
	DEFINE(MAXLOC, PAIRS);
	define(MPI_REPLACE, "MPI_REPLACE", CORE_OPERATIONS, 0);
	define(MPI_NO_OP, "MPI_NO_OP", CORE_OPERATIONS, 0);
}

static enum core_number pair_of(MPI_Datatype type)
{
	return type == MPI_DOUBLE_INT ? CORE_DOUBLE_INT
	     : type == MPI_2INT || type == MPI_2INTEGER ? CORE_INT_INT
	     : type == MPI_FLOAT_INT ? CORE_FLOAT_INT
	     : type == MPI_LONG_INT ? CORE_LONG_INT
	     : type == MPI_SHORT_INT ? CORE_SHORT_INT
	     : type == MPI_LONG_DOUBLE_INT ? CORE_LONG_DOUBLE_INT
	     : type == MPI_2REAL ? CORE_FLOAT_FLOAT
	     : type == MPI_2DOUBLE_PRECISION ? CORE_DOUBLE_DOUBLE
	     : CORE_NUMBERS;
}

/* Returns CORE_NUMBERS for what no operator takes. The numbers of a family double in size. */
static enum core_number number_of(const struct datatype *basic)
{
	int doublings = basic->size ? __builtin_ctzll(basic->size) : 0;
	switch (basic->family) {
	case FAMILY_SIGNED: return doublings <= 3 ? CORE_INT8 + doublings : CORE_NUMBERS;
	case FAMILY_UNSIGNED:
	case FAMILY_LOGICAL:
	case FAMILY_BYTE: return doublings <= 3 ? CORE_UINT8 + doublings : CORE_NUMBERS;
	case FAMILY_FLOAT: return basic->size == 16 ? CORE_LONG_DOUBLE : CORE_FLOAT16 + doublings - 1;
	case FAMILY_COMPLEX: return basic->size == 32 ? CORE_LONG_DOUBLE_COMPLEX : CORE_COMPLEX64 + doublings - 3;
	case FAMILY_QUAD: return CORE_QUAD;
	case FAMILY_QUAD_COMPLEX: return CORE_QUAD_COMPLEX;
	case FAMILY_PAIR: return pair_of(basic->object.handle);
	default: return CORE_NUMBERS;
	}
}

/* Packed data, laid out as its datatype says. */
struct unpacked {
	char *memory, *origin;
	struct core_buffer buffer;
};

static struct unpacked unpack(char *data, int count, struct datatype *type)
{
	/* A function may copy whole structs, so their padding needs memory too. */
	MPI_Aint low = type->true_lb < type->lb ? type->true_lb : type->lb, high = type->true_lb + type->true_extent;
	MPI_Aint reach = (count - 1) * type->extent;
	if (high < type->lb + type->extent)
		high = type->lb + type->extent;
	*(reach < 0 ? &low : &high) += reach;
	low &= ~(MPI_Aint)(alignof(max_align_t) - 1);

	struct unpacked u = {.memory = allocate(high - low, 1)};
	struct core_buffer packed = buffer_of_bytes(data, count * type->size);
	u.origin = (char *)((uintptr_t)u.memory - low);
	buffer_describe(&u.buffer, u.origin, count, type); /* the collective has passed the same check */
	core_copy(&u.buffer, &packed);
	return u;
}

static void call_back(op_caller *call, uintptr_t function, uintptr_t datatype, char *in, char *inout, int64_t bytes)
{
	struct datatype *type = (struct datatype *)datatype;
	MPI_User_function *apply = (MPI_User_function *)function;
	MPI_Datatype handle = type->object.handle;
	int count = bytes / type->size;
	if (type->contiguous && type->true_lb == 0) {
		call(apply, in, inout, count, handle);
		return;
	}
	struct unpacked low = unpack(in, count, type), high = unpack(inout, count, type);
	struct core_buffer result = buffer_of_bytes(inout, bytes);
	call(apply, low.origin, high.origin, count, handle);
	core_copy(&result, &high.buffer);
	free(low.memory);
	free(high.memory);
}

static void call_c(MPI_User_function *f, void *in, void *inout, int count, MPI_Datatype type) { f(in, inout, &count, &type); }

static void call_fortran(MPI_User_function *f, void *in, void *inout, int count, MPI_Datatype type)
{
	f(in, inout, &count, (MPI_Datatype *)&(MPI_Fint){PMPI_Type_c2f(type)});
}

static void back_to_c(uintptr_t f, uintptr_t type, char *in, char *inout, int64_t n) { call_back(call_c, f, type, in, inout, n); }
static void back_to_cxx(uintptr_t f, uintptr_t type, char *in, char *inout, int64_t n) { call_back(op_call_cxx, f, type, in, inout, n); }
static void back_to_fortran(uintptr_t f, uintptr_t type, char *in, char *inout, int64_t n) { call_back(call_fortran, f, type, in, inout, n); }

/* How the functions of one language are called. */
struct language {
	op_caller *call;
	core_callback *callback;
};

static struct language language_of(const struct op *op)
{
	return op->cxx ? (struct language){op_call_cxx, back_to_cxx}
	     : op->fortran || op_marked_fortran(op->object.handle) ? (struct language){call_fortran, back_to_fortran}
	     : (struct language){call_c, back_to_c};
}

MPI_User_function *op_make_cxx(MPI_Op handle, MPI_User_function *function)
{
	struct op *op = op_of(handle);
	if (!op || !op->function)
		return NULL;
	MPI_User_function *former = op->function;
	op->cxx = true;
	op->function = function ? function : former;
	return former;
}

void muster_op_mark_fortran(MPI_Op op) { op_of(op)->fortran = true; }

int op_describe(struct core_operator *described, MPI_Op handle, struct datatype *type)
{
	struct op *op = op_of(handle);
	TRY(op_check(op));
	if (op->function) {
		*described = (struct core_operator){.element = type->size ? type->size : 1, .callback = language_of(op).callback,
						    .function = (uintptr_t)op->function, .type = (uintptr_t)type, .commutes = op->commutes};
		return MPI_SUCCESS;
	}
	const struct datatype *basic = type->size ? type->basic : datatype_of(op->families == PAIRS ? MPI_2INT : MPI_INT);
	if (!basic)
		return REFUSE(MPI_ERR_OP, "%s cannot reduce a datatype that is made of several predefined ones", op->name);
	enum core_number number = number_of(basic);
	if (!(op->families & 1u << basic->family) || number == CORE_NUMBERS)
		return REFUSE(MPI_ERR_OP, "%s cannot reduce %s", op->name, basic->name);
	*described = (struct core_operator){.element = basic->size, .operation = op->operation, .number = number, .kernel = kernels[number][op->operation]};
	return MPI_SUCCESS;
}

static void destroy(void *op) { object_delete(KIND_OP, op); }

int PMPI_Op_create(MPI_User_function *user_fn, int commute, MPI_Op *op)
{
	CHECK(NULL, NOT_NULL(user_fn));
	CHECK(NULL, NOT_NULL(op));
	struct op *made = object_new(KIND_OP, sizeof *made, destroy);
	made->function = user_fn;
	made->commutes = commute;
	*op = made->object.handle;
	return MPI_SUCCESS;
}

int PMPI_Op_free(MPI_Op *op)
{
	CHECK(NULL, NOT_NULL(op));
	struct op *o = op_of(*op);
	CHECK(NULL, op_check(o));
	if (o->object.predefined)
		return RAISE(NULL, REFUSE(MPI_ERR_OP, "%s is predefined", o->name));
	*op = MPI_OP_NULL;
	drop(o);
	return MPI_SUCCESS;
}

int PMPI_Op_commutative(MPI_Op op, int *commute)
{
	CHECK(NULL, op_check(op_of(op)));
	CHECK(NULL, NOT_NULL(commute));
	*commute = op_of(op)->commutes;
	return MPI_SUCCESS;
}

int PMPI_Reduce_local(const void *inbuf, void *inoutbuf, int count, MPI_Datatype datatype, MPI_Op op)
{
	struct core_buffer in, inout;
	struct core_operator described;
	struct datatype *type = datatype_of(datatype);
	CHECK(NULL, buffer_describe(&in, inbuf, count, type));
	CHECK(NULL, buffer_describe(&inout, inoutbuf, count, type));
	CHECK(NULL, op_describe(&described, op, type));
	if (in.bytes == 0)
		return MPI_SUCCESS;
	if (described.callback) {
		language_of(op_of(op)).call(op_of(op)->function, (void *)inbuf, inoutbuf, count, datatype);
		return MPI_SUCCESS;
	}
	CHECK(NULL, core_reduce_local ? MPI_SUCCESS : REFUSE(MPI_ERR_OTHER, "MPI_Init has not been called"));
	core_reduce_local(&described, &in, &inout);
	return MPI_SUCCESS;
}
