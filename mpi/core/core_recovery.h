/* The loop of muster.h and its checkpoints, as they pass to the core. It is part of core.h. */

/* What follows an epoch. */
enum core_turn { CORE_EPOCH, CORE_FINISHED, CORE_RETIRED };

enum { CORE_DIMENSIONS = 15 };

struct core_piece {
	char *name;
	struct core_buffer first; /* one element */
	char number[8];           /* the stored name of the numbers that an element consists of, if it has one */
	int dimensions;
	int64_t shape[CORE_DIMENSIONS], start[CORE_DIMENSIONS], size[CORE_DIMENSIONS], stride[CORE_DIMENSIONS];
	bool constant;
};
