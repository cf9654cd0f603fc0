/* Collectives and operators, as they pass to the core. It is part of core.h. */

enum core_kind {
	CORE_BARRIER,
	CORE_BCAST,
	CORE_REDUCE,
	CORE_ALLREDUCE,
	CORE_REDUCE_SCATTER,
	CORE_SCAN,
	CORE_EXSCAN,
	CORE_GATHER,
	CORE_GATHERV,
	CORE_SCATTER,
	CORE_SCATTERV,
	CORE_ALLGATHER,
	CORE_ALLGATHERV,
	CORE_ALLTOALL,
	CORE_ALLTOALLV,
	CORE_NEIGHBORS
};

/* The engine has kernels for the operations before CORE_LAND, on the numbers before CORE_LONG_DOUBLE. */
enum core_operation {
	CORE_SUM,
	CORE_PROD,
	CORE_MIN,
	CORE_MAX,
	CORE_BAND,
	CORE_BOR,
	CORE_BXOR,
	CORE_LAND,
	CORE_LOR,
	CORE_LXOR,
	CORE_MINLOC,
	CORE_MAXLOC,
	CORE_OPERATIONS
};

enum core_number {
	CORE_INT8,
	CORE_INT16,
	CORE_INT32,
	CORE_INT64,
	CORE_UINT8,
	CORE_UINT16,
	CORE_UINT32,
	CORE_UINT64,
	CORE_FLOAT16,
	CORE_FLOAT32,
	CORE_FLOAT64,
	CORE_COMPLEX64,
	CORE_COMPLEX128,
	CORE_LONG_DOUBLE,
	CORE_LONG_DOUBLE_COMPLEX,
	CORE_QUAD,
	CORE_QUAD_COMPLEX,
	CORE_SHORT_INT,
	CORE_INT_INT,
	CORE_LONG_INT,
	CORE_FLOAT_INT,
	CORE_DOUBLE_INT,
	CORE_LONG_DOUBLE_INT,
	CORE_FLOAT_FLOAT,
	CORE_DOUBLE_DOUBLE,
	CORE_NUMBERS
};

/* Sets out to low op high. All three are packed and may be unaligned, and out may be either operand. */
typedef void core_kernel(char *out, const char *low, const char *high, int64_t bytes);
/* Has a program's function set inout to in op inout. Both are packed. */
typedef void core_callback(uintptr_t function, uintptr_t type, char *in, char *inout, int64_t bytes);

struct core_operator {
	int64_t element; /* in packed bytes */

	/* A predefined one. kernel is NULL if the engine has it. */
	int operation, number;
	core_kernel *kernel;

	/* A program's, if callback is set. */
	core_callback *callback;
	uintptr_t function, type;
	bool commutes;
};

/* What a collective sends, or what it receives. */
struct core_side {
	struct core_buffer whole;
	/* The blocks of a collective with counts. If they are scattered there is no whole, and if not only their bytes matter. */
	struct core_buffer *blocks;
	int n;
	bool scattered;
	int *ranks; /* of a neighbourhood's blocks */
};

/* The core keeps no pointer into it. A Bcast's buffer is recv. */
struct core_collective {
	int kind, comm;
	int root; /* CORE_PROC_NULL beside the root of an intercommunicator */
	bool in_place;
	struct core_side send, recv;
	struct core_operator op;
};
