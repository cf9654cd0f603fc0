/* Versions, names, clocks, threads and memory. ranks: 1 */
#include "check.h"

#include <pthread.h>
#include <time.h>
#include <unistd.h>

static void names(void)
{
	int major, minor, length;
	char version[MPI_MAX_LIBRARY_VERSION_STRING], name[MPI_MAX_PROCESSOR_NAME], host[MPI_MAX_PROCESSOR_NAME];
	OK(MPI_Get_version(&major, &minor));
	TRUE(major == MPI_VERSION && minor == MPI_SUBVERSION);
	OK(MPI_Get_library_version(version, &length));
	TRUE(length == (int)strlen(version) && strstr(version, "Muster"));
#ifdef OPEN_MPI
	TRUE(strstr(version, "Open MPI v5.") == version);
#else
	TRUE(strstr(version, "MPICH Version:\t4.") == version);
#endif
	OK(MPI_Get_processor_name(name, &length));
	gethostname(host, sizeof host);
	TRUE(length == (int)strlen(host) && strcmp(name, host) == 0);
}

static double seconds(void)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec + now.tv_nsec * 1e-9;
}

static void clocks(void)
{
	double outer = seconds(), start = MPI_Wtime(), inner = seconds();
	while (seconds() < inner + 0.002)
		;
	double passed = MPI_Wtime() - start;
	TRUE(passed > 0.00199 && passed < seconds() - outer + 1e-6);
	TRUE(MPI_Wtick() > 0 && MPI_Wtick() <= 0.01);
}

static void *ask_if_main(void *flag)
{
	OK(MPI_Is_thread_main(flag));
	return NULL;
}

static void threads(void)
{
	int level, flag;
	OK(MPI_Query_thread(&level));
	EQUAL(level, MPI_THREAD_SERIALIZED);
	ask_if_main(&flag);
	EQUAL(flag, 1);
	pthread_t other;
	pthread_create(&other, NULL, ask_if_main, &flag);
	pthread_join(other, NULL);
	EQUAL(flag, 0);
	FAILS(MPI_Query_thread(NULL), MPI_ERR_ARG);
}

static void allocate(MPI_Aint bytes, MPI_Info info, uintptr_t alignment)
{
	char *memory;
	OK(MPI_Alloc_mem(bytes, info, &memory));
	EQUAL((uintptr_t)memory % alignment, 0);
	memset(memory, 1, bytes);
	OK(MPI_Free_mem(memory));
}

static void memory(void)
{
	MPI_Info info;
	void *base;
	allocate(0, MPI_INFO_NULL, 1);
	allocate(100, MPI_INFO_NULL, 64);
	allocate(1 << 20, MPI_INFO_NULL, 2 << 20);
	OK(MPI_Info_create(&info));
	OK(MPI_Info_set(info, "mpi_minimum_memory_alignment", "65536"));
	allocate(100, info, 65536);
	OK(MPI_Info_set(info, "mpi_minimum_memory_alignment", "100"));
	FAILS(MPI_Alloc_mem(1, info, &base), MPI_ERR_INFO_VALUE);
	OK(MPI_Info_free(&info));
	FAILS(MPI_Alloc_mem(-1, MPI_INFO_NULL, &base), MPI_ERR_ARG);
	FAILS(MPI_Alloc_mem(INT64_MAX, MPI_INFO_NULL, &base), MPI_ERR_NO_MEM);
}

int main(void)
{
	names();
	begin_at(MPI_THREAD_SERIALIZED);
	clocks();
	threads();
	memory();
	OK(MPI_Pcontrol(1, "anything"));
	EQUAL(MPIX_Query_cuda_support(), 0);
	FAILS(MPI_Get_processor_name(NULL, &size), MPI_ERR_ARG);
	return end();
}
