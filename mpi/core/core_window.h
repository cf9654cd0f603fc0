/* Windows, as they pass to the core. It is part of core.h. */

/* Memory that the processes of a host can map. It has no name in any file system, and goes with the last of them. */
struct core_segment {
	uintptr_t address; /* in this process, or 0 */
	/* Where another finds it. */
	int64_t pid;
	uint64_t inode, descriptor;
};

struct core_window {
	uintptr_t address;
	int64_t bytes;
	bool dynamic;
	core_kernel **kernels; /* the front's, for each number and each operation */
	/* The result: the window, and its private communicator. */
	int id, comm;
};

enum core_sync {
	CORE_FENCE,
	CORE_LAST_FENCE,
	CORE_COMPLETE,
	CORE_WAIT,
	CORE_LOCK_SHARED,
	CORE_LOCK_EXCLUSIVE,
	CORE_LOCK_ASSUMED,
	CORE_UNLOCK,
	CORE_FLUSH,
	CORE_FLUSH_LOCAL,
	CORE_SYNC
};

/* The rank of a synchronisation with all targets. */
enum { CORE_EVERYONE = CORE_ANY_SOURCE };

enum core_action { CORE_PUT, CORE_GET, CORE_ACCUMULATE, CORE_FETCH_AND_OP, CORE_COMPARE_AND_SWAP };

/* The operations that only windows have. */
enum { CORE_REPLACE = CORE_OPERATIONS, CORE_NO_OP };

/* An operation on a window. The core keeps no pointer into it. */
struct core_access {
	int action, win, rank;
	struct core_buffer origin, compare, result;
	struct core_buffer target; /* its address counts from the start of the target's window */
	int64_t bytes;             /* that move, which no buffer is short of */
	int operation, number;
	int64_t element; /* in packed bytes */
	bool flushed;    /* the result: a flush of the target would now do nothing, and succeed */
};
