/* What a program can ask about the library, the host and the time. */
#include "front.h"

#include <stdio.h>
#include <sys/utsname.h>
#include <time.h>

int PMPI_Get_version(int *version, int *subversion)
{
	CHECK(NULL, NOT_NULL(version));
	CHECK(NULL, NOT_NULL(subversion));
	*version = MPI_VERSION;
	*subversion = MPI_SUBVERSION;
	return MPI_SUCCESS;
}

/* Bindings such as MPI.jl choose the binary interface by how the text begins, and parse the version that follows. */
int PMPI_Get_library_version(char *version, int *resultlen)
{
	CHECK(NULL, NOT_NULL(version));
	CHECK(NULL, NOT_NULL(resultlen));
#if FACE_OPENMPI
	*resultlen = sprintf(version, "Open MPI v%d.%d.%d, the binary interface only: this library is Muster", OMPI_MAJOR_VERSION,
	                     OMPI_MINOR_VERSION, OMPI_RELEASE_VERSION);
#else
	*resultlen = sprintf(version, "MPICH Version:\t4.0.2\nThat is the binary interface only: this library is Muster");
#endif
	return MPI_SUCCESS;
}

int PMPI_Get_processor_name(char *name, int *resultlen)
{
	CHECK(NULL, NOT_NULL(name));
	CHECK(NULL, NOT_NULL(resultlen));
	struct utsname system;
	uname(&system);
	*resultlen = snprintf(name, MPI_MAX_PROCESSOR_NAME, "%s", system.nodename);
	return MPI_SUCCESS;
}

/* Times count from the load, so that a program which keeps them in a float still sees them pass. */
static struct timespec origin;

__attribute__((constructor)) static void start_clock(void) { clock_gettime(CLOCK_MONOTONIC, &origin); }

double PMPI_Wtime(void)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return (now.tv_sec - origin.tv_sec) + (now.tv_nsec - origin.tv_nsec) * 1e-9;
}

double PMPI_Wtick(void)
{
	struct timespec tick;
	clock_getres(CLOCK_MONOTONIC, &tick);
	return tick.tv_sec + tick.tv_nsec * 1e-9;
}

/* The standard gives it a meaning only in a profiler, which replaces it. */
int PMPI_Pcontrol(const int level, ...)
{
	(void)level;
	return MPI_SUCCESS;
}

int PMPI_Query_thread(int *provided)
{
	CHECK(NULL, comm_check(comm_of(MPI_COMM_WORLD)));
	CHECK(NULL, NOT_NULL(provided));
	*provided = thread_level;
	return MPI_SUCCESS;
}

int PMPI_Is_thread_main(int *flag)
{
	CHECK(NULL, comm_check(comm_of(MPI_COMM_WORLD)));
	CHECK(NULL, NOT_NULL(flag));
	*flag = pthread_equal(pthread_self(), main_thread) != 0;
	return MPI_SUCCESS;
}

/* Buffers must be in the host's memory. The table has this answer for the other makers' GPUs too. */
int PMPIX_Query_cuda_support(void) { return 0; }
