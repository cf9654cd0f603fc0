/* The hidden fields of a status. */

#if FACE_OPENMPI
static inline MPI_Count status_bytes(const MPI_Status *s) { return s->muster_bytes; }
static inline bool status_cancelled(const MPI_Status *s) { return s->muster_cancelled; }

static inline void status_hide(MPI_Status *s, MPI_Count bytes, bool cancelled)
{
	s->muster_bytes = bytes;
	s->muster_cancelled = cancelled;
}
#else
static inline MPI_Count status_bytes(const MPI_Status *s) { return (MPI_Count)(s->muster_bytes_high >> 1) << 32 | s->muster_bytes_low; }
static inline bool status_cancelled(const MPI_Status *s) { return s->muster_bytes_high & 1; }

static inline void status_hide(MPI_Status *s, MPI_Count bytes, bool cancelled)
{
	s->muster_bytes_low = (unsigned)bytes;
	s->muster_bytes_high = (unsigned)(bytes >> 32) << 1 | cancelled;
}
#endif

/* On MPICH's face MPI_STATUS_IGNORE is not NULL. */
static inline bool status_wanted(const MPI_Status *s) { return s && s != MPI_STATUS_IGNORE; }

#define STATUS_GIVEN(s) (status_wanted(s) ? MPI_SUCCESS : REFUSE(MPI_ERR_ARG, "the status is NULL or MPI_STATUS_IGNORE"))

/* It leaves MPI_ERROR, which only the calls that complete several requests may set. */
static inline void status_set(MPI_Status *s, int source, int tag, MPI_Count bytes)
{
	if (status_wanted(s)) {
		s->MPI_SOURCE = source;
		s->MPI_TAG = tag;
		status_hide(s, bytes, false);
	}
}
