/* Views of files, and the runs of bytes that they show. */
#ifndef FILE_VIEW_H
#define FILE_VIEW_H

/* No offset or position reaches this. */
#define FILE_LIMIT (INT64_C(1) << 62)

static inline int64_t least(int64_t a, int64_t b) { return a < b ? a : b; }

/* So many runs of one length, stride bytes apart. */
struct stripe {
	int64_t offset, length, count, stride;
	int64_t before; /* the bytes of the earlier stripes */
};

struct stripes {
	struct stripe *all;
	int64_t count;
};

/* Appends runs, as part of the last stripe if they continue it. Those before first are left as they are. */
void stripes_add(struct stripes *s, int64_t first, struct stripe added);

/* A filetype, as it lies in the file again and again. */
struct tiling {
	struct stripes stripes;
	int64_t displacement, size, extent;
	int64_t runs;  /* in one tile */
	bool overlaps; /* in one tile */
	bool tangled;  /* a tile begins before the last has ended */
};

/* Checks an etype or a filetype, and lays it out. Even after an error, the caller frees the stripes. */
int tiling_make(struct tiling *t, const struct datatype *type, int64_t displacement, bool may_overlap);
/* Returns FILE_LIMIT for what would be beyond that. The tiling must have data. */
int64_t tiling_offset(const struct tiling *t, int64_t position);
/* Returns the first position from low on whose offset is at least the given one, or high. Their offsets must ascend. */
int64_t tiling_search(const struct tiling *t, int64_t low, int64_t high, int64_t offset);
bool tiling_ascends(const struct tiling *t, int64_t position, int64_t bytes);

/* Goes through the runs of a range of positions. */
struct cursor {
	const struct tiling *tiling;
	const struct stripe *stripe;
	int64_t tile, run, within, left;
	int64_t offset, length; /* of the run that cursor_next has given */
};

struct cursor cursor_at(const struct tiling *t, int64_t position, int64_t bytes);
bool cursor_next(struct cursor *c);

struct view {
	struct datatype *etype, *filetype; /* they are held */
	struct datarep *datarep;
	int64_t unit; /* the etype's size in the file */
	struct tiling tiling;
};

/* Sets up the view that a file has when it is opened. */
void view_open(struct view *v);
void view_free(struct view *v);
/* Turns a count of etypes into a position. */
int view_position(const struct view *v, MPI_Offset etypes, int64_t *position);

int datarep_find(const char *name, struct datarep **datarep);
const char *datarep_name(const struct datarep *datarep);
int64_t datarep_digest(const struct datarep *datarep);
/* Gives a datatype of the size and layout that type has in a file. The caller drops it. */
int datarep_layout(struct datarep *datarep, struct datatype *type, struct datatype **layout);

#endif
