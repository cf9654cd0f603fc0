/* Waiting, testing, cancelling and freeing; persistent and generalized requests. */
#include "check.h"

#define WORLD MPI_COMM_WORLD

static int next, previous;

/* More than a batch holds, with a null request among them. */
enum { N = 150, ALL = 2 * N + 1 };

static int complete_some(int form, MPI_Request all[], int indices[], MPI_Status statuses[])
{
	int flag = 1, n = 1;
	switch (form) {
	case 0: OK(MPI_Waitany(ALL, all, indices, statuses)); break;
	case 1: OK(MPI_Testany(ALL, all, indices, &flag, statuses)); break;
	case 2: OK(MPI_Waitsome(ALL, all, &n, indices, statuses)); return n;
	case 3: OK(MPI_Testsome(ALL, all, &n, indices, statuses)); return n;
	}
	return !flag ? 0 : indices[0] == MPI_UNDEFINED ? MPI_UNDEFINED : 1;
}

static void several(int form)
{
	int in[N], out[N], indices[ALL], flag = 0, completed = 0;
	MPI_Request all[ALL] = {[2 * N] = MPI_REQUEST_NULL};
	MPI_Status statuses[ALL];
	for (int i = 0; i < N; i++)
		OK(MPI_Irecv(&in[i], 1, MPI_INT, previous, MPI_ANY_TAG, WORLD, &all[i]));
	for (int i = 0; i < N; i++) {
		out[i] = rank * N + i;
		OK(MPI_Isend(&out[i], 1, MPI_INT, next, i, WORLD, &all[N + i]));
	}
	for (int n; form < 4 && (n = complete_some(form, all, indices, statuses)) != MPI_UNDEFINED; completed += n)
		for (int i = 0; i < n; i++)
			TRUE(all[indices[i]] == MPI_REQUEST_NULL && (indices[i] >= N || statuses[i].MPI_TAG == indices[i]));
	EQUAL(completed, form < 4 ? 2 * N : 0);
	if (form == 4)
		OK(MPI_Waitall(ALL, all, statuses));
	while (form == 5 && !flag)
		OK(MPI_Testall(ALL, all, &flag, statuses));
	for (int i = 0; i < N; i++) {
		EQUAL(in[i], previous * N + i);
		TRUE(all[i] == MPI_REQUEST_NULL && (form < 4 || statuses[i].MPI_TAG == i));
	}
}

static void error_in_status(void)
{
	int out[2] = {0}, in[2], flag;
	MPI_Request all[3];
	MPI_Status statuses[3];
	OK(MPI_Irecv(in, 1, MPI_INT, rank, 1, WORLD, &all[0]));
	OK(MPI_Irecv(in, 1, MPI_INT, rank, 2, WORLD, &all[1]));
	OK(MPI_Irecv(in + 1, 1, MPI_INT, rank, 3, WORLD, &all[2]));
	OK(MPI_Send(out, 1, MPI_INT, rank, 1, WORLD));
	OK(MPI_Send(out, 2, MPI_INT, rank, 3, WORLD));
	FAILS(MPI_Waitall(3, all, statuses), MPI_ERR_IN_STATUS);
	EQUAL(statuses[0].MPI_ERROR, MPI_SUCCESS);
	EQUAL(statuses[1].MPI_ERROR, MPI_ERR_PENDING);
	EQUAL(statuses[2].MPI_ERROR, MPI_ERR_TRUNCATE);
	OK(MPI_Test(&all[1], &flag, statuses));
	EQUAL(flag, 0);
	OK(MPI_Cancel(&all[1]));
	OK(MPI_Wait(&all[1], statuses));
	OK(MPI_Test_cancelled(statuses, &flag));
	EQUAL(flag, 1);
}

static void unmatched_send(void)
{
	int flag = 0;
	MPI_Request request;
	MPI_Status status;
	OK(MPI_Issend(&rank, 1, MPI_INT, next, 77, WORLD, &request));
	OK(MPI_Request_get_status(request, &flag, &status));
	EQUAL(flag, 0);
	OK(MPI_Cancel(&request));
	while (!flag)
		OK(MPI_Request_get_status(request, &flag, &status));
	OK(MPI_Wait(&request, &status));
	OK(MPI_Test_cancelled(&status, &flag));
	EQUAL(flag, 1);
	OK(MPI_Barrier(WORLD));
}

static void freed(void)
{
	static int out[N], in[N];
	MPI_Request request;
	for (int i = 0; i < N; i++) {
		out[i] = rank + i;
		OK(MPI_Issend(&out[i], 1, MPI_INT, next, 8, WORLD, &request));
		MPI_Request stale = request;
		OK(MPI_Request_free(&request));
		TRUE(request == MPI_REQUEST_NULL);
		FAILS(MPI_Wait(&stale, MPI_STATUS_IGNORE), MPI_ERR_REQUEST);
	}
	for (int i = 0; i < N; i++) {
		OK(MPI_Recv(&in[i], 1, MPI_INT, previous, 8, WORLD, MPI_STATUS_IGNORE));
		EQUAL(in[i], previous + i);
	}
	FAILS(MPI_Request_free(&request), MPI_ERR_REQUEST);
	FAILS(MPI_Cancel(&request), MPI_ERR_REQUEST);
	FAILS(MPI_Waitall(-1, &request, MPI_STATUSES_IGNORE), MPI_ERR_COUNT);
}

static void persistent(void)
{
	int (*inits[])(const void *, int, MPI_Datatype, int, int, MPI_Comm, MPI_Request *) = {MPI_Send_init, MPI_Ssend_init, MPI_Rsend_init, MPI_Bsend_init};
	char space[8 * (MPI_BSEND_OVERHEAD + sizeof(int))];
	int out, in[4], index;
	MPI_Request all[8];
	MPI_Status statuses[8];
	OK(MPI_Buffer_attach(space, sizeof space));
	for (int i = 0; i < 4; i++) {
		OK(MPI_Recv_init(&in[i], 1, MPI_INT, previous, i, WORLD, &all[i]));
		OK(inits[i](&out, 1, MPI_INT, next, i, WORLD, &all[4 + i]));
		TRUE(MPI_Request_f2c(MPI_Request_c2f(all[i])) == all[i]);
	}
	for (int round = 0; round < 5; round++) {
		out = rank + round;
		OK(MPI_Startall(4, all));
		FAILS(MPI_Start(&all[0]), MPI_ERR_REQUEST);
		OK(MPI_Barrier(WORLD));
		for (int i = 4; i < 8; i++)
			OK(MPI_Start(&all[i]));
		OK(MPI_Waitall(8, all, statuses));
		for (int i = 0; i < 4; i++)
			TRUE(in[i] == previous + round && statuses[i].MPI_TAG == i);
	}
	OK(MPI_Waitany(8, all, &index, statuses));
	EQUAL(index, MPI_UNDEFINED);
	for (int i = 0; i < 8; i++)
		OK(MPI_Request_free(&all[i]));
	void *back;
	OK(MPI_Buffer_detach(&back, &index));
}

struct calls {
	int queries, frees, cancels;
};

static int query(void *state, MPI_Status *status)
{
	struct calls *c = state;
	c->queries++;
	status->MPI_TAG = 42;
	return MPI_Status_set_cancelled(status, c->cancels);
}

static int release(void *state) { return ((struct calls *)state)->frees++; }
static int cancel(void *state, int complete) { return ((struct calls *)state)->cancels += !complete, MPI_SUCCESS; }

static void generalized(void)
{
	struct calls c = {0};
	int flag;
	MPI_Request request;
	MPI_Status status, copy;
	MPI_Fint fortran[MPI_F_STATUS_SIZE];
	OK(MPI_Grequest_start(query, release, cancel, &c, &request));
	OK(MPI_Test(&request, &flag, &status));
	EQUAL(flag, 0);
	OK(MPI_Cancel(&request));
	OK(MPI_Grequest_complete(request));
	OK(MPI_Wait(&request, &status));
	TRUE(c.queries == 1 && c.frees == 1 && c.cancels == 1 && request == MPI_REQUEST_NULL);
	OK(MPI_Status_c2f(&status, fortran));
	EQUAL(fortran[MPI_F_TAG], 42);
	OK(MPI_Status_f2c(fortran, &copy));
	MPI_F08_status modern[2];
	OK(MPI_Status_c2f08(&copy, &modern[0]));
	OK(MPI_Status_f082f(&modern[0], fortran));
	OK(MPI_Status_f2f08(fortran, &modern[1]));
	OK(MPI_Status_f082c(&modern[1], &copy));
	EQUAL(modern[1].MPI_TAG, 42);
	OK(MPI_Test_cancelled(&copy, &flag));
	EQUAL(flag, 1);

	c = (struct calls){0};
	OK(MPI_Grequest_start(query, release, cancel, &c, &request));
	MPI_Request kept = request;
	OK(MPI_Request_free(&request));
	EQUAL(c.frees, 0);
	OK(MPI_Grequest_complete(kept));
	TRUE(c.frees == 1 && c.queries == 0);
}

int main(void)
{
	begin();
	next = (rank + 1) % size, previous = (rank + size - 1) % size;
	for (int form = 0; form < 6; form++)
		several(form);
	error_in_status();
	unmatched_send();
	freed();
	persistent();
	generalized();
	return end();
}
