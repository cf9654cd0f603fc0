/* The operations on a window. */
#include "front.h"
#include "op.h"
#include "request.h"
#include "win.h"

/* A buffer as a program gives it. */
struct data {
	const void *address;
	int count;
	MPI_Datatype type;
};

struct operation {
	enum core_action action;
	struct data origin, compare, result;
	int rank;
	MPI_Aint disp;
	int count;
	MPI_Datatype type;
	MPI_Op op;
};

static int describe(struct core_buffer *buffer, const struct data *d) { return buffer_describe(buffer, d->address, d->count, datatype_of(d->type)); }

static bool is_atomic(const struct operation *o) { return o->action >= CORE_ACCUMULATE; }

static int check_basic(const struct data *d, const struct datatype *target)
{
	const struct datatype *type = datatype_of(d->type), *a = type ? type->basic : NULL, *b = target->basic;
	if (!a || !b || d->count == 0 || type->size == 0 || target->size == 0 || (a->family == b->family && a->size == b->size))
		return MPI_SUCCESS;
	return REFUSE(MPI_ERR_TYPE, "a buffer consists of %s, and the target's of %s", a->name, b->name);
}

static int describe_operator(struct core_access *a, const struct operation *o, struct datatype *type)
{
	if (o->action == CORE_COMPARE_AND_SWAP) {
		bool fits = type->family == FAMILY_SIGNED || type->family == FAMILY_UNSIGNED || type->family == FAMILY_LOGICAL || type->family == FAMILY_BYTE;
		return type->basic == type && fits ? MPI_SUCCESS : REFUSE(MPI_ERR_TYPE, "the datatype is not one predefined integer, logical value or byte");
	}
	TRY(check_basic(&o->origin, type));
	TRY(check_basic(&o->result, type));
	if (o->op == MPI_NO_OP && o->action == CORE_ACCUMULATE)
		return REFUSE(MPI_ERR_OP, "MPI_NO_OP is for the calls that have a result");
	if (o->op == MPI_REPLACE || o->op == MPI_NO_OP) {
		a->operation = o->op == MPI_REPLACE ? CORE_REPLACE : CORE_NO_OP;
		a->element = type->basic && type->size ? type->basic->size : 1;
		return MPI_SUCCESS;
	}
	struct core_operator op;
	TRY(op_describe(&op, o->op, type));
	if (op.callback)
		return REFUSE(MPI_ERR_OP, "a window takes only predefined operators");
	a->operation = op.operation;
	a->number = op.number;
	a->element = op.element;
	return MPI_SUCCESS;
}

/* As in a message, what is read may be shorter than the place for it. */
static int measure(struct core_access *a, const struct operation *o)
{
	bool sends = o->origin.type != MPI_DATATYPE_NULL, receives = o->action == CORE_GET || o->action > CORE_ACCUMULATE;
	a->bytes = sends ? a->origin.bytes : a->target.bytes;
	if (a->bytes > a->target.bytes)
		return REFUSE(MPI_ERR_TRUNCATE, "the origin has %lld bytes, and the target's datatype room for %lld", (long long)a->bytes, (long long)a->target.bytes);
	if (receives && a->bytes > a->result.bytes)
		return REFUSE(MPI_ERR_TRUNCATE, "%lld bytes are read, and the buffer has room for %lld", (long long)a->bytes, (long long)a->result.bytes);
	if (a->bytes % a->element != 0)
		return REFUSE(MPI_ERR_TYPE, "the origin's %lld bytes are not whole elements of the target's datatype", (long long)a->bytes);
	return MPI_SUCCESS;
}

/* Checks that the target's datatype lies in its window, and says where. */
static int place(struct core_access *a, const struct win *w, const struct operation *o, struct datatype *type)
{
	bool dynamic = w->flavor == MPI_WIN_FLAVOR_DYNAMIC;
	const struct part *part = &w->parts[o->rank];
	if (o->disp < 0 && !dynamic)
		return REFUSE(MPI_ERR_DISP, "the displacement is %lld", (long long)o->disp);
	__int128 origin = (__int128)o->disp * part->disp_unit, reach = (__int128)(o->count - 1) * type->extent;
	__int128 low = origin + type->true_lb + (reach < 0 ? reach : 0), high = origin + type->true_lb + type->true_extent + (reach > 0 ? reach : 0);
	if (dynamic && (low < FIRST_ADDRESS || high > FARTHEST_ADDRESS))
		return REFUSE(MPI_ERR_RMA_RANGE, "no memory is at %#llx: the displacements of a dynamic window are addresses", (long long)low);
	if (!dynamic && (low < 0 || high > part->size))
		return REFUSE(MPI_ERR_RMA_RANGE, "bytes %.0f to %.0f are outside the %lld of rank %d's window", (double)low, (double)high - 1, (long long)part->size, o->rank);
	a->target.address = type->contiguous ? low : origin;
	a->target.type = datatype_core(type);
	return MPI_SUCCESS;
}

static int prepare(struct core_access *a, const struct win *w, const struct operation *o)
{
	struct datatype *type = datatype_of(o->type);
	TRY(win_target(w, o->rank, &a->rank));
	if (o->action != CORE_GET && !(o->action == CORE_FETCH_AND_OP && o->op == MPI_NO_OP))
		TRY(describe(&a->origin, &o->origin));
	if (o->action == CORE_COMPARE_AND_SWAP)
		TRY(describe(&a->compare, &o->compare));
	if (o->action == CORE_GET || o->action > CORE_ACCUMULATE)
		TRY(describe(&a->result, &o->result));
	TRY(buffer_check(w, o->count, type)); /* the target's buffer has no address here, so any will do */
	a->target = (struct core_buffer){.bytes = o->count * type->size, .count = o->count};
	if (is_atomic(o))
		TRY(describe_operator(a, o, type));
	if (a->rank == CORE_PROC_NULL)
		return MPI_SUCCESS;
	TRY(measure(a, o));
	return a->bytes ? place(a, w, o, type) : MPI_SUCCESS;
}

static int begin(struct win *w, const struct operation *o, struct core_request *r)
{
	struct core_access a = {.action = o->action, .win = w->id, .element = 1};
	TRY(prepare(&a, w, o));
	int error = core_win_access(&a, r);
	if (!threaded)
		w->flushed = a.flushed ? a.rank + 1 : 0;
	return from_core(error);
}

static int begin_request(struct win *w, const struct operation *o, MPI_Request *request)
{
	static const struct request_class class;
	TRY(NOT_NULL(request));
	struct request *r = request_new(&w->comm, &class);
	int code = begin(w, o, &r->core);
	if (code != MPI_SUCCESS)
		request_delete(r);
	*request = code == MPI_SUCCESS ? request_begun(r) : MPI_REQUEST_NULL;
	return code;
}

#define NONE {NULL, 0, MPI_DATATYPE_NULL}
#define ORIGIN {origin_addr, origin_count, origin_datatype}
#define TARGET target_rank, target_disp, target_count, target_datatype
#define PUT &(struct operation){CORE_PUT, ORIGIN, NONE, NONE, TARGET, MPI_OP_NULL}
#define GET &(struct operation){CORE_GET, NONE, NONE, ORIGIN, TARGET, MPI_OP_NULL}
#define ACCUMULATE &(struct operation){CORE_ACCUMULATE, ORIGIN, NONE, NONE, TARGET, op}

static struct operation fetching(struct data origin, struct data result, int rank, MPI_Aint disp, int count, MPI_Datatype type, MPI_Op op)
{
	return (struct operation){CORE_FETCH_AND_OP, op == MPI_NO_OP ? (struct data)NONE : origin, NONE, result, rank, disp, count, type, op};
}

int PMPI_Put(const void *origin_addr, int origin_count, MPI_Datatype origin_datatype, int target_rank, MPI_Aint target_disp, int target_count,
	     MPI_Datatype target_datatype, MPI_Win win)
{
	WIN(w, win);
	return RAISE(c, begin(w, PUT, NULL));
}

int PMPI_Rput(const void *origin_addr, int origin_count, MPI_Datatype origin_datatype, int target_rank, MPI_Aint target_disp, int target_count,
	      MPI_Datatype target_datatype, MPI_Win win, MPI_Request *request)
{
	WIN(w, win);
	return RAISE(c, begin_request(w, PUT, request));
}

int PMPI_Get(void *origin_addr, int origin_count, MPI_Datatype origin_datatype, int target_rank, MPI_Aint target_disp, int target_count,
	     MPI_Datatype target_datatype, MPI_Win win)
{
	WIN(w, win);
	return RAISE(c, begin(w, GET, NULL));
}

int PMPI_Rget(void *origin_addr, int origin_count, MPI_Datatype origin_datatype, int target_rank, MPI_Aint target_disp, int target_count,
	      MPI_Datatype target_datatype, MPI_Win win, MPI_Request *request)
{
	WIN(w, win);
	return RAISE(c, begin_request(w, GET, request));
}

int PMPI_Accumulate(const void *origin_addr, int origin_count, MPI_Datatype origin_datatype, int target_rank, MPI_Aint target_disp, int target_count,
		    MPI_Datatype target_datatype, MPI_Op op, MPI_Win win)
{
	WIN(w, win);
	return RAISE(c, begin(w, ACCUMULATE, NULL));
}

int PMPI_Raccumulate(const void *origin_addr, int origin_count, MPI_Datatype origin_datatype, int target_rank, MPI_Aint target_disp, int target_count,
		     MPI_Datatype target_datatype, MPI_Op op, MPI_Win win, MPI_Request *request)
{
	WIN(w, win);
	return RAISE(c, begin_request(w, ACCUMULATE, request));
}

int PMPI_Get_accumulate(const void *origin_addr, int origin_count, MPI_Datatype origin_datatype, void *result_addr, int result_count,
			MPI_Datatype result_datatype, int target_rank, MPI_Aint target_disp, int target_count, MPI_Datatype target_datatype, MPI_Op op, MPI_Win win)
{
	WIN(w, win);
	struct operation o = fetching((struct data)ORIGIN, (struct data){result_addr, result_count, result_datatype}, TARGET, op);
	return RAISE(c, begin(w, &o, NULL));
}

int PMPI_Rget_accumulate(const void *origin_addr, int origin_count, MPI_Datatype origin_datatype, void *result_addr, int result_count,
			 MPI_Datatype result_datatype, int target_rank, MPI_Aint target_disp, int target_count, MPI_Datatype target_datatype, MPI_Op op, MPI_Win win,
			 MPI_Request *request)
{
	WIN(w, win);
	struct operation o = fetching((struct data)ORIGIN, (struct data){result_addr, result_count, result_datatype}, TARGET, op);
	return RAISE(c, begin_request(w, &o, request));
}

int PMPI_Fetch_and_op(const void *origin_addr, void *result_addr, MPI_Datatype datatype, int target_rank, MPI_Aint target_disp, MPI_Op op, MPI_Win win)
{
	WIN(w, win);
	struct operation o = fetching((struct data){origin_addr, 1, datatype}, (struct data){result_addr, 1, datatype}, target_rank, target_disp, 1, datatype, op);
	return RAISE(c, begin(w, &o, NULL));
}

int PMPI_Compare_and_swap(const void *origin_addr, const void *compare_addr, void *result_addr, MPI_Datatype datatype, int target_rank, MPI_Aint target_disp,
			  MPI_Win win)
{
	WIN(w, win);
	struct operation o = {CORE_COMPARE_AND_SWAP, {origin_addr, 1, datatype}, {compare_addr, 1, datatype}, {result_addr, 1, datatype},
			      target_rank, target_disp, 1, datatype, MPI_OP_NULL};
	return RAISE(c, begin(w, &o, NULL));
}
