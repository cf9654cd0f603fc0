/* How the ranks of a collective call come to one result. A rank that has an error still takes part, so none waits for it. */
#include "front.h"
#include "file.h"

static int reduce(struct file *f, enum core_kind kind, enum core_operation operation, int64_t values[], int n)
{
	struct core_collective call = {.kind = kind, .in_place = true, .op = {.element = sizeof *values, .operation = operation, .number = CORE_INT64}};
	call.send.whole = call.recv.whole = buffer_of_bytes(values, n * sizeof *values);
	return from_core(core_file_collective(f->id, &call));
}

int file_allreduce(struct file *f, enum core_operation operation, int64_t values[], int n) { return reduce(f, CORE_ALLREDUCE, operation, values, n); }

int file_exscan(struct file *f, int64_t *value)
{
	int64_t own = *value;
	TRY(reduce(f, CORE_SCAN, CORE_SUM, value, 1));
	*value -= own;
	return MPI_SUCCESS;
}

/* Every vote has one length, so that a call which has failed early can still be matched. */
enum { MOST_VALUES = 7 };

int file_vote(struct file *f, int code, int64_t values[], int n)
{
	/* The lowest rank's error wins. */
	int64_t ballot[1 + MOST_VALUES] = {code ? (int64_t)(f->comm.size - f->comm.rank) << 32 | file_cause.number << 16 | code : 0};
	for (int i = 0; i < n; i++)
		ballot[1 + i] = values[i];
	int failure = file_allreduce(f, CORE_MAX, ballot, 1 + MOST_VALUES);
	if (failure != MPI_SUCCESS) {
		file_cause = (struct cause){0};
		return failure;
	}
	for (int i = 0; i < n; i++)
		values[i] = ballot[1 + i];
	if (code == MPI_SUCCESS && ballot[0] != 0) {
		code = ballot[0] & 0xffff;
		file_cause = (struct cause){.number = ballot[0] >> 16 & 0xffff, .rank = f->comm.size - (ballot[0] >> 32) + 1};
		file_note_cause(f->name, code);
	}
	return code;
}

int file_vote_same(struct file *f, int code, int64_t value, const char *what)
{
	int64_t bounds[] = {value, ~value};
	TRY(file_vote(f, code, bounds, 2));
	if (bounds[0] != ~bounds[1])
		return REFUSE(MPI_ERR_NOT_SAME, "%s: the ranks differ in the %s, from %lld to %lld", f->name, what, (long long)~bounds[1], (long long)bounds[0]);
	return MPI_SUCCESS;
}

int file_meet(struct file *f, int code, int64_t value, const char *what)
{
	file_drain(f);
	return file_vote_same(f, code, value, what);
}
