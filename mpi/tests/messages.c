/* Sends of every mode, receives and probes. */
#include "check.h"

#define WORLD MPI_COMM_WORLD

static int next, previous;

static void expect(const MPI_Status *status, int source, int tag, int ints)
{
	int count, cancelled;
	EQUAL(status->MPI_SOURCE, source);
	EQUAL(status->MPI_TAG, tag);
	OK(MPI_Get_count(status, MPI_INT, &count));
	EQUAL(count, ints);
	OK(MPI_Test_cancelled(status, &cancelled));
	EQUAL(cancelled, 0);
}

static int *filled(int n, int salt)
{
	int *data = malloc((n + 1) * sizeof *data);
	for (int i = 0; i <= n; i++)
		data[i] = salt * 1000003 + i;
	return data;
}

static void expect_data(int *data, int n, int salt)
{
	int *want = filled(n, salt);
	EQUAL(memcmp(data, want, n * sizeof *data), 0);
	EQUAL(data[n], -1000003 + n);
	free(want);
	free(data);
}

static void modes(int n)
{
	int (*blocking[])(const void *, int, MPI_Datatype, int, int, MPI_Comm) = {MPI_Send, MPI_Ssend, MPI_Rsend, MPI_Bsend};
	int (*immediate[])(const void *, int, MPI_Datatype, int, int, MPI_Comm, MPI_Request *) = {MPI_Isend, MPI_Issend, MPI_Irsend, MPI_Ibsend};
	int room = n * sizeof(int) + MPI_BSEND_OVERHEAD, returned, *out = filled(n, rank);
	void *space = malloc(room), *back;
	for (int mode = 0; mode < 8; mode++) {
		int *in = filled(n, -1);
		MPI_Request receive, send = MPI_REQUEST_NULL;
		MPI_Status status;
		OK(MPI_Buffer_attach(space, room));
		OK(MPI_Irecv(in, n + 1, MPI_INT, mode % 2 ? MPI_ANY_SOURCE : previous, mode % 3 ? mode : MPI_ANY_TAG, WORLD, &receive));
		OK(MPI_Barrier(WORLD));
		OK(mode < 4 ? blocking[mode](out, n, MPI_INT, next, mode, WORLD) : immediate[mode - 4](out, n, MPI_INT, next, mode, WORLD, &send));
		OK(MPI_Wait(&receive, &status));
		OK(MPI_Wait(&send, MPI_STATUS_IGNORE));
		OK(MPI_Buffer_detach(&back, &returned));
		TRUE(back == space && returned == room && receive == MPI_REQUEST_NULL && send == MPI_REQUEST_NULL);
		expect(&status, previous, mode, n);
		expect_data(in, n, previous);
	}
	free(space);
	free(out);
}

static void exchanges(int n)
{
	for (int form = 0; form < 4; form++) {
		int *out = filled(n, rank), *in = filled(n, -1);
		MPI_Request request;
		MPI_Status status;
		if (form % 2)
			memcpy(in, out, n * sizeof *in);
		switch (form) {
		case 0: OK(MPI_Sendrecv(out, n, MPI_INT, next, 3, in, n, MPI_INT, previous, 3, WORLD, &status)); break;
		case 1: OK(MPI_Sendrecv_replace(in, n, MPI_INT, next, 3, MPI_ANY_SOURCE, 3, WORLD, &status)); break;
		case 2: OK(MPI_Isendrecv(out, n, MPI_INT, next, 3, in, n, MPI_INT, previous, MPI_ANY_TAG, WORLD, &request)); break;
		case 3: OK(MPI_Isendrecv_replace(in, n, MPI_INT, next, 3, previous, 3, WORLD, &request)); break;
		}
		if (form >= 2)
			OK(MPI_Wait(&request, &status));
		expect(&status, previous, 3, n);
		expect_data(in, n, previous);
		free(out);
	}
}

static void probes(int n)
{
	for (int form = 0; form < 4; form++) {
		int *out = filled(n, rank), *in = filled(n, -1), flag = 0;
		MPI_Request send, receive;
		MPI_Message message;
		MPI_Status status;
		OK(MPI_Isend(out, n, MPI_INT, next, 5, WORLD, &send));
		if (form == 0)
			OK(MPI_Probe(MPI_ANY_SOURCE, 5, WORLD, &status));
		while (form == 1 && !flag)
			OK(MPI_Iprobe(previous, MPI_ANY_TAG, WORLD, &flag, &status));
		if (form == 2)
			OK(MPI_Mprobe(previous, 5, WORLD, &message, &status));
		while (form == 3 && !flag)
			OK(MPI_Improbe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &flag, &message, &status));
		expect(&status, previous, 5, n);
		if (form < 2) {
			OK(MPI_Recv(in, n, MPI_INT, previous, 5, WORLD, &status));
		} else if (form == 2) {
			TRUE(MPI_Message_f2c(MPI_Message_c2f(message)) == message);
			OK(MPI_Mrecv(in, n, MPI_INT, &message, &status));
		} else {
			OK(MPI_Imrecv(in, n, MPI_INT, &message, &receive));
			OK(MPI_Wait(&receive, &status));
		}
		TRUE(form < 2 || message == MPI_MESSAGE_NULL);
		expect(&status, previous, 5, n);
		expect_data(in, n, previous);
		OK(MPI_Wait(&send, MPI_STATUS_IGNORE));
		free(out);
	}
}

static void nobody(void)
{
	int x = 7, flag;
	MPI_Status status;
	MPI_Message message;
	OK(MPI_Send(&x, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD));
	OK(MPI_Bsend(&x, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD));
	OK(MPI_Recv(&x, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD, &status));
	expect(&status, MPI_PROC_NULL, MPI_ANY_TAG, 0);
	OK(MPI_Improbe(MPI_PROC_NULL, 0, WORLD, &flag, &message, &status));
	TRUE(flag && message == MPI_MESSAGE_NO_PROC);
	OK(MPI_Mrecv(&x, 1, MPI_INT, &message, &status));
	expect(&status, MPI_PROC_NULL, MPI_ANY_TAG, 0);
	EQUAL(x, 7);
	OK(MPI_Iprobe(MPI_ANY_SOURCE, 999, WORLD, &flag, &status));
	EQUAL(flag, 0);
}

static void truncation(int n)
{
	int *out = filled(n, rank), *in = filled(n - 1, -1);
	MPI_Status status;
	FAILS(MPI_Sendrecv(out, n, MPI_INT, next, 6, in, n - 1, MPI_INT, previous, 6, WORLD, &status), MPI_ERR_TRUNCATE);
	EQUAL(status.MPI_SOURCE, previous);
	EQUAL(in[n - 1], -1000003 + n - 1);
	free(out);
	free(in);
}

static void bad_arguments(void)
{
	int x = 0;
	char space[MPI_BSEND_OVERHEAD];
	void *back;
	MPI_Message message = MPI_MESSAGE_NULL;
	FAILS(MPI_Send(&x, -1, MPI_INT, 0, 0, WORLD), MPI_ERR_COUNT);
	FAILS(MPI_Send(&x, 1, MPI_DATATYPE_NULL, 0, 0, WORLD), MPI_ERR_TYPE);
	FAILS(MPI_Send(NULL, 1, MPI_INT, 0, 0, WORLD), MPI_ERR_BUFFER);
	FAILS(MPI_Send(&x, 1, MPI_INT, size, 0, WORLD), MPI_ERR_RANK);
	FAILS(MPI_Send(&x, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD), MPI_ERR_RANK);
	FAILS(MPI_Send(&x, 1, MPI_INT, 0, MPI_ANY_TAG, WORLD), MPI_ERR_TAG);
	FAILS(MPI_Send(&x, 1, MPI_INT, 0, 0, MPI_COMM_NULL), MPI_ERR_COMM);
	FAILS(MPI_Send(&x, 1, MPI_INT, 0, 0, (MPI_Comm)MPI_INT), MPI_ERR_COMM);
	FAILS(MPI_Irecv(&x, 1, MPI_INT, 0, 0, WORLD, NULL), MPI_ERR_ARG);
	FAILS(MPI_Mrecv(&x, 1, MPI_INT, &message, MPI_STATUS_IGNORE), MPI_ERR_REQUEST);
	FAILS(MPI_Bsend(&x, 1, MPI_INT, 0, 0, WORLD), MPI_ERR_BUFFER);
	OK(MPI_Buffer_attach(space, sizeof space));
	FAILS(MPI_Buffer_attach(space, sizeof space), MPI_ERR_BUFFER);
	FAILS(MPI_Bsend(&x, 1, MPI_INT, 0, 0, WORLD), MPI_ERR_BUFFER);
	OK(MPI_Buffer_detach(&back, &x));
}

int main(void)
{
	begin();
	next = (rank + 1) % size, previous = (rank + size - 1) % size;
	for (int n = 0; n < 300000; n = n * 64 + 1) {
		modes(n);
		exchanges(n);
		probes(n);
		truncation(n + 1);
	}
	nobody();
	bad_arguments();
	return end();
}
