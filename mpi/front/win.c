/* The life of a window, and of its memory. */
#include "front.h"
#include "op.h"
#include "win.h"

#include <unistd.h>

/* The lock guards the list. */
static struct win *oldest, *newest;

static void enlist(struct win *w)
{
	lock();
	w->older = newest;
	*(newest ? &newest->newer : &oldest) = w;
	newest = w;
	unlock();
}

static void delist(struct win *w)
{
	lock();
	*(w->older ? &w->older->newer : &oldest) = w->newer;
	*(w->newer ? &w->newer->older : &newest) = w->older;
	unlock();
}

/* Every rank has made its windows in the same order, so their waits cannot form a circle. */
void windows_linger(void)
{
	for (struct win *w = oldest; w; w = w->newer)
		core_win_linger(w->id);
}

static void destroy(void *object)
{
	struct win *w = object;
	drop(w->comm.group);
	drop(w->comm.errhandler);
	for (int i = 0; i < WIN_HINTS; i++)
		free(w->hints[i]);
	free(w->parts);
	object_delete(KIND_WIN, object);
}

static void release_memory(struct win *w)
{
	if (w->segment.address)
		core_segment_free(&w->segment);
}

static int allgather(struct comm *c, const void *own, void *all, int64_t each)
{
	struct core_collective call = {.kind = CORE_ALLGATHER, .comm = c->id, .send.whole = buffer_of_bytes(own, each),
				       .recv.whole = buffer_of_bytes(all, each * c->size)};
	return from_core(core_collective(&call));
}

/* Each rank brings the result of a local step, and all fail if one has. */
static int agree_on(struct comm *c, int code)
{
	int *codes = allocate(c->size, sizeof *codes), result = allgather(c, &code, codes, sizeof code);
	for (int rank = 0; rank < c->size && result == MPI_SUCCESS; rank++)
		if (codes[rank] != MPI_SUCCESS)
			result = code != MPI_SUCCESS ? code : REFUSE(codes[rank], "rank %d could not get the window's memory", rank);
	free(codes);
	return result;
}

/* Gives the core's reason another class. */
static int failing_as(int code, int error) { return from_core(error) == MPI_SUCCESS ? MPI_SUCCESS : code; }

static int allocate_own(struct win *w, struct comm *parent)
{
	MPI_Aint size = w->parts[parent->rank].size;
	int code = size ? failing_as(MPI_ERR_NO_MEM, core_segment_new(&w->segment, size)) : MPI_SUCCESS;
	w->base = (void *)w->segment.address;
	return agree_on(parent, code);
}

/* As in other libraries, an empty part has an address only if it lies between its neighbours. */
static void *shared_part(const struct win *w, int rank)
{
	return w->gaps && w->parts[rank].size == 0 ? NULL : (void *)(w->segment.address + w->parts[rank].offset);
}

/* Rank 0 makes one segment for all. */
static int allocate_shared(struct win *w, struct comm *parent)
{
	MPI_Aint total = 0, alignment = w->gaps ? sysconf(_SC_PAGESIZE) : 1;
	for (struct part *p = w->parts; p < w->parts + parent->size; p++) {
		p->offset = (total + alignment - 1) / alignment * alignment;
		if (p->size > INT64_MAX / 2 - p->offset)
			return REFUSE(MPI_ERR_NO_MEM, "the window is larger than any memory");
		total = p->offset + p->size;
	}
	if (total == 0)
		return MPI_SUCCESS;
	int code = parent->rank == 0 ? failing_as(MPI_ERR_NO_MEM, core_segment_new(&w->segment, total)) : MPI_SUCCESS;
	struct core_segment first = w->segment;
	TRY(from_core(core_collective(&(struct core_collective){.kind = CORE_BCAST, .comm = parent->id, .recv.whole = buffer_of_bytes(&first, sizeof first)})));
	if (parent->rank != 0 && first.address) {
		w->segment = first;
		code = failing_as(MPI_ERR_RMA_SHARED, core_segment_open(&w->segment));
	}
	w->base = shared_part(w, parent->rank);
	return agree_on(parent, code);
}

static bool is_true(MPI_Info info, const char *key)
{
	char value[8];
	return hints_get(info, key, value, sizeof value) && strcmp(value, "true") == 0;
}

/* A rank whose arguments were refused takes part too, so that none waits for it. */
static int share_parts(struct win *w, struct comm *parent, int refusal, MPI_Aint size, int disp_unit, MPI_Info info)
{
	/* Until the parts are placed, an offset says whether its rank allows gaps. */
	struct part own = {.size = size, .offset = !refusal && is_true(info, "alloc_shared_noncontig"), .disp_unit = disp_unit, .refusal = refusal};
	w->parts = allocate(parent->size, sizeof *w->parts);
	TRY(allgather(parent, &own, w->parts, sizeof own));
	TRY(refusal);
	w->gaps = true;
	for (int rank = 0; rank < parent->size; rank++) {
		if (w->parts[rank].refusal)
			return REFUSE(w->parts[rank].refusal, "rank %d has a bad argument", rank);
		w->gaps &= w->parts[rank].offset;
	}
	if (w->flavor == MPI_WIN_FLAVOR_SHARED)
		return allocate_shared(w, parent);
	return w->flavor == MPI_WIN_FLAVOR_ALLOCATE ? allocate_own(w, parent) : MPI_SUCCESS;
}

static int check_creation(struct comm *parent, int flavor, void **base, MPI_Aint size, int disp_unit, MPI_Info info, MPI_Win *win)
{
	TRY(NOT_NULL(win));
	TRY(NOT_NULL(base));
	TRY(hints_check(info));
	if (size < 0)
		return REFUSE(MPI_ERR_SIZE, "the size is %lld", (long long)size);
	if (disp_unit <= 0)
		return REFUSE(MPI_ERR_DISP, "the displacement unit is %d", disp_unit);
	if (flavor == MPI_WIN_FLAVOR_CREATE && size > 0 && !*base)
		return REFUSE(MPI_ERR_ARG, "the base is NULL: a window of addresses comes from MPI_Win_create_dynamic");
	bool one_host = true;
	if (flavor == MPI_WIN_FLAVOR_SHARED)
		core_comm_host(parent->id, &one_host);
	return one_host ? MPI_SUCCESS : REFUSE(MPI_ERR_RMA_SHARED, "the ranks are on several hosts: split them by MPI_COMM_TYPE_SHARED");
}

static int create(struct comm *parent, int flavor, void **base, MPI_Aint size, int disp_unit, MPI_Info info, MPI_Win *win)
{
	if (win)
		*win = MPI_WIN_NULL;
	TRY(comm_check_intra(parent));
	struct win *w = object_new(KIND_WIN, sizeof *w, destroy);
	w->flavor = flavor;
	w->base = flavor == MPI_WIN_FLAVOR_CREATE ? *base : NULL;
	int refusal = check_creation(parent, flavor, base, size, disp_unit, info, win);
	int code = share_parts(w, parent, refusal, size, disp_unit, info);
	struct core_window made = {.address = (uintptr_t)w->base, .bytes = size, .dynamic = flavor == MPI_WIN_FLAVOR_DYNAMIC, .kernels = (core_kernel **)kernels};
	if (code != MPI_SUCCESS || (code = from_core(core_win_new(parent->id, &made))) != MPI_SUCCESS) {
		release_memory(w);
		drop(w);
		return code;
	}
	w->id = made.id;
	w->comm.id = made.comm;
	w->comm.rank = parent->rank;
	w->comm.size = w->comm.peers = parent->size;
	w->comm.group = hold(parent->group);
	w->comm.errhandler = &errors_are_fatal;
	win_take_hints(w, info);
	enlist(w);
	*base = w->base;
	*win = w->comm.object.handle;
	return MPI_SUCCESS;
}

int PMPI_Win_create(void *base, MPI_Aint size, int disp_unit, MPI_Info info, MPI_Comm comm, MPI_Win *win)
{
	COMM(c, comm);
	return RAISE(c, create(c, MPI_WIN_FLAVOR_CREATE, &base, size, disp_unit, info, win));
}

int PMPI_Win_allocate(MPI_Aint size, int disp_unit, MPI_Info info, MPI_Comm comm, void *baseptr, MPI_Win *win)
{
	COMM(c, comm);
	return RAISE(c, create(c, MPI_WIN_FLAVOR_ALLOCATE, baseptr, size, disp_unit, info, win));
}

int PMPI_Win_allocate_shared(MPI_Aint size, int disp_unit, MPI_Info info, MPI_Comm comm, void *baseptr, MPI_Win *win)
{
	COMM(c, comm);
	return RAISE(c, create(c, MPI_WIN_FLAVOR_SHARED, baseptr, size, disp_unit, info, win));
}

int PMPI_Win_create_dynamic(MPI_Info info, MPI_Comm comm, MPI_Win *win)
{
	COMM(c, comm);
	return RAISE(c, create(c, MPI_WIN_FLAVOR_DYNAMIC, &(void *){NULL}, 0, 1, info, win));
}

/* After a failure or a revoke the window is freed too, and the error is raised all the same. */
int PMPI_Win_free(MPI_Win *win)
{
	CHECK(NULL, NOT_NULL(win));
	WIN(w, *win);
	CHECK(c, from_core(core_win_check_free(w->id)));
	CHECK(c, attributes_delete(win_owner(w)));
	int code = from_core(core_win_free(w->id));
	c->freed = true;
	delist(w);
	release_memory(w);
	*win = MPI_WIN_NULL;
	raise_and_drop(c, "MPI_Win_free", code);
	return code;
}

static int check_flavor(const struct win *w, int flavor, const char *maker)
{
	return w->flavor == flavor ? MPI_SUCCESS : REFUSE(MPI_ERR_RMA_FLAVOR, "the window is not from %s", maker);
}

int PMPI_Win_shared_query(MPI_Win win, int rank, MPI_Aint *size, int *disp_unit, void *baseptr)
{
	WIN(w, win);
	CHECK(c, check_flavor(w, MPI_WIN_FLAVOR_SHARED, "MPI_Win_allocate_shared"));
	CHECK(c, win_target(w, rank, &rank));
	CHECK(c, NOT_NULL(size));
	CHECK(c, NOT_NULL(disp_unit));
	CHECK(c, NOT_NULL(baseptr));
	if (rank == CORE_PROC_NULL)
		for (rank = 0; rank < c->size - 1 && w->parts[rank].size == 0;)
			rank++;
	*size = w->parts[rank].size;
	*disp_unit = w->parts[rank].disp_unit;
	*(void **)baseptr = shared_part(w, rank);
	return MPI_SUCCESS;
}

int PMPI_Win_attach(MPI_Win win, void *base, MPI_Aint size)
{
	WIN(w, win);
	CHECK(c, check_flavor(w, MPI_WIN_FLAVOR_DYNAMIC, "MPI_Win_create_dynamic"));
	if (size < 0 || size > FARTHEST_ADDRESS)
		return RAISE(c, REFUSE(MPI_ERR_SIZE, "the size is %lld", (long long)size));
	if ((size > 0 && (uintptr_t)base < FIRST_ADDRESS) || (uintptr_t)base > FARTHEST_ADDRESS)
		return RAISE(c, REFUSE(MPI_ERR_RMA_ATTACH, "no memory is at %p", base));
	core_win_attach(w->id, (uintptr_t)base, size);
	return MPI_SUCCESS;
}

int PMPI_Win_detach(MPI_Win win, const void *base)
{
	WIN(w, win);
	CHECK(c, check_flavor(w, MPI_WIN_FLAVOR_DYNAMIC, "MPI_Win_create_dynamic"));
	return RAISE(c, core_win_detach(w->id, (uintptr_t)base) ? MPI_SUCCESS : REFUSE(MPI_ERR_RMA_ATTACH, "nothing is attached at %p", base));
}
