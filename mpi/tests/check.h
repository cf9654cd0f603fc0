/* What the C tests share. A test is a program that runs on 4 ranks, unless it has a line "ranks: N", and exits with 0.
 * Errors are returned on MPI_COMM_WORLD and MPI_COMM_SELF, so each call is wrapped in OK or FAILS.
 *
 * To run one: MUSTER_TEST_PREFIX=PREFIX go test -tags slow ./mpi -run TestSlowPrograms/NAME */
#ifndef CHECK_H
#define CHECK_H

#include <mpi.h>
#include <mpi-ext.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int rank, size;

static inline void check_equal(long long got, long long want, const char *file, int line, const char *text)
{
	if (got != want) {
		fprintf(stderr, "%s:%d: rank %d: %s is %lld, not %lld\n", file, line, rank, text, got, want);
		MPI_Abort(MPI_COMM_WORLD, 1);
	}
}

#define EQUAL(got, want) check_equal((long long)(got), (long long)(want), __FILE__, __LINE__, #got)
#define TRUE(condition) check_equal(!!(condition), 1, __FILE__, __LINE__, #condition)
#define OK(call) check_equal(call, MPI_SUCCESS, __FILE__, __LINE__, #call)
#define FAILS(call, class) check_equal(call, class, __FILE__, __LINE__, #call)

static inline void begin_at(int thread_level)
{
	int provided;
	OK(MPI_Init_thread(NULL, NULL, thread_level, &provided));
	EQUAL(provided, thread_level);
	OK(MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN));
	OK(MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN));
	OK(MPI_Comm_rank(MPI_COMM_WORLD, &rank));
	OK(MPI_Comm_size(MPI_COMM_WORLD, &size));
}

static inline void begin(void) { begin_at(MPI_THREAD_SINGLE); }

/* main returns this. */
static inline int end(void) { return MPI_Finalize(); }

#endif
