/* Memory for messages. */
#include "front.h"

#include <sys/mman.h>

/* A peer's copy from a huge page is faster, which is worth rounding up for from half of one. */
enum { CACHE_LINE = 64, HUGE_PAGE = 2 << 20 };

int PMPI_Alloc_mem(MPI_Aint size, MPI_Info info, void *baseptr)
{
	CHECK(NULL, NOT_NULL(baseptr));
	CHECK(NULL, hints_check(info));
	if (size < 0)
		return RAISE(NULL, REFUSE(MPI_ERR_ARG, "the size is %lld", (long long)size));
	bool huge = size >= HUGE_PAGE / 2;
	size_t alignment = huge ? HUGE_PAGE : CACHE_LINE;
	size_t rounded = ((size_t)size + alignment - 1) & ~(alignment - 1);
	char hint[32];
	if (hints_get(info, "mpi_minimum_memory_alignment", hint, sizeof hint)) {
		size_t asked = strtoull(hint, NULL, 10);
		if (asked == 0 || (asked & (asked - 1)) != 0)
			return RAISE(NULL, REFUSE(MPI_ERR_INFO_VALUE, "the alignment %s is no power of two", hint));
		alignment = asked > alignment ? asked : alignment;
	}
	void *memory;
	if (posix_memalign(&memory, alignment, rounded) != 0)
		return RAISE(NULL, REFUSE(MPI_ERR_NO_MEM, "cannot allocate %lld bytes", (long long)size));
	if (huge)
		madvise(memory, rounded, MADV_HUGEPAGE); /* only advice */
	*(void **)baseptr = memory;
	return MPI_SUCCESS;
}

int PMPI_Free_mem(void *base)
{
	free(base);
	return MPI_SUCCESS;
}
