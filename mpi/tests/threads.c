/* MPI_THREAD_MULTIPLE: threads that exchange messages at once, and wake each other.
 * ranks: 2 */
#include "check.h"

#include <pthread.h>

enum { THREADS = 4, ROUNDS = 200 };

static MPI_Comm comms[THREADS];

static void *talk(void *own)
{
	int thread = (MPI_Comm *)own - comms;
	for (int round = 0; round < ROUNDS; round++) {
		int out[4] = {round, 0, thread, 0}, in[2], sum;
		MPI_Datatype evens;
		MPI_Request both[2];
		OK(MPI_Type_vector(2, 1, 2, MPI_INT, &evens));
		OK(MPI_Type_commit(&evens));
		OK(MPI_Irecv(in, 2, MPI_INT, MPI_ANY_SOURCE, thread, MPI_COMM_WORLD, &both[0]));
		OK(MPI_Issend(out, 1, evens, 1 - rank, thread, MPI_COMM_WORLD, &both[1]));
		OK(MPI_Type_free(&evens));
		OK(MPI_Waitall(2, both, MPI_STATUSES_IGNORE));
		TRUE(in[0] == round && in[1] == thread);
		OK(MPI_Allreduce(&round, &sum, 1, MPI_INT, MPI_SUM, comms[thread]));
		EQUAL(sum, 2 * round);
	}
	return NULL;
}

static int query(void *state, MPI_Status *status) { return (void)state, MPI_Status_set_cancelled(status, 0); }

static void *wake(void *requests)
{
	MPI_Request *both = requests;
	OK(MPI_Grequest_complete(both[0]));
	OK(MPI_Cancel(&both[1]));
	return NULL;
}

int main(void)
{
	begin_at(MPI_THREAD_MULTIPLE);
	pthread_t threads[THREADS];
	for (int i = 0; i < THREADS; i++) {
		OK(MPI_Comm_dup(MPI_COMM_WORLD, &comms[i]));
		EQUAL(pthread_create(&threads[i], NULL, talk, &comms[i]), 0);
	}
	for (int i = 0; i < THREADS; i++)
		EQUAL(pthread_join(threads[i], NULL), 0);

	int never, cancelled;
	MPI_Request both[2], copies[2];
	MPI_Status statuses[2];
	OK(MPI_Grequest_start(query, NULL, NULL, NULL, &both[0]));
	OK(MPI_Irecv(&never, 1, MPI_INT, MPI_ANY_SOURCE, 99, MPI_COMM_WORLD, &both[1]));
	memcpy(copies, both, sizeof both);
	EQUAL(pthread_create(threads, NULL, wake, copies), 0);
	OK(MPI_Waitall(2, both, statuses));
	EQUAL(pthread_join(threads[0], NULL), 0);
	OK(MPI_Test_cancelled(&statuses[1], &cancelled));
	EQUAL(cancelled, 1);
	return end();
}
