/* The predefined callbacks of keyvals, under the names that each face's binaries import. */
#include "front.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

#define COPY(name, handle_type, wanted) \
	int name(handle_type handle, int keyval, void *state, void *in, void *out, int *flag) \
	{ \
		if ((*flag = wanted)) \
			*(void **)out = in; \
		return MPI_SUCCESS; \
	}

#if FACE_OPENMPI
#define CALLBACKS(prefix, handle_type) \
	COPY(OMPI_C_##prefix##_NULL_COPY_FN, handle_type, 0) \
	COPY(OMPI_C_##prefix##_DUP_FN, handle_type, 1) \
	int OMPI_C_##prefix##_NULL_DELETE_FN(handle_type handle, int keyval, void *value, void *state) { return MPI_SUCCESS; }

CALLBACKS(MPI, MPI_Comm)
CALLBACKS(MPI_COMM, MPI_Comm)
CALLBACKS(MPI_TYPE, MPI_Datatype)
CALLBACKS(MPI_WIN, MPI_Win)
#else
COPY(MPIR_Dup_fn, MPI_Comm, 1)
#endif
