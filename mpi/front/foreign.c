/* Fortran's sentinels, and attributes and communicators as it sees them. */
#include "front.h"
#include "request.h"
#include "win.h"

#if FACE_OPENMPI
/* They stand for common blocks, which a compiler may align to its widest vector. */
alignas(64) MPI_Fint mpi_fortran_bottom_, mpi_fortran_in_place_, mpi_fortran_errcodes_ignore_, mpi_fortran_unweighted_, mpi_fortran_weights_empty_;
alignas(64) MPI_Status mpi_fortran_status_ignore_, mpi_fortran_statuses_ignore_;
alignas(64) char mpi_fortran_argv_null_, mpi_fortran_argvs_null_;

MPI_Fint *MPI_F_STATUS_IGNORE = (MPI_Fint *)&mpi_fortran_status_ignore_, *MPI_F_STATUSES_IGNORE = (MPI_Fint *)&mpi_fortran_statuses_ignore_;
MPI_F08_status *MPI_F08_STATUS_IGNORE = &mpi_fortran_status_ignore_, *MPI_F08_STATUSES_IGNORE = &mpi_fortran_statuses_ignore_;
#else
/* MPICH's Fortran library shares these, and points the MPI_F_ pair at its common blocks once it is called. */
EXPORT MPI_F08_status MPIR_F08_MPI_STATUS_IGNORE_OBJ, MPIR_F08_MPI_STATUSES_IGNORE_OBJ;

MPI_Fint *MPI_F_STATUS_IGNORE = (MPI_Fint *)&MPIR_F08_MPI_STATUS_IGNORE_OBJ, *MPI_F_STATUSES_IGNORE = (MPI_Fint *)&MPIR_F08_MPI_STATUSES_IGNORE_OBJ;
MPI_F08_status *MPI_F08_STATUS_IGNORE = &MPIR_F08_MPI_STATUS_IGNORE_OBJ, *MPI_F08_STATUSES_IGNORE = &MPIR_F08_MPI_STATUSES_IGNORE_OBJ;
#endif

int muster_refuse(const char *call, int code, const char *reason) { return raise_any(NULL, call, REFUSE(code, "%s", reason)); }

static int get_pointer(enum kind kind, handle_t object, int keyval, void **pointer, int *flag)
{
	switch (kind) {
	case KIND_COMM: return PMPI_Comm_get_attr(object, keyval, pointer, flag);
	case KIND_WIN: return PMPI_Win_get_attr(object, keyval, pointer, flag);
	default: return PMPI_Type_get_attr(object, keyval, pointer, flag);
	}
}

static int set_pointer(enum kind kind, handle_t object, int keyval, void *pointer)
{
	switch (kind) {
	case KIND_COMM: return PMPI_Comm_set_attr(object, keyval, pointer);
	case KIND_WIN: return PMPI_Win_set_attr(object, keyval, pointer);
	default: return PMPI_Type_set_attr(object, keyval, pointer);
	}
}

/* The handle is known to be good. */
static struct owner owner_of(enum kind kind, handle_t object)
{
	switch (kind) {
	case KIND_COMM: return (struct owner){kind, object, &comm_of(object)->attributes};
	case KIND_WIN: return win_owner(win_of(object));
	default: return (struct owner){kind, object, &datatype_of(object)->attributes};
	}
}

int muster_attribute_set(enum kind kind, handle_t object, int keyval, MPI_Aint value, enum attribute_form form)
{
	TRY(set_pointer(kind, object, keyval, (void *)value));
	attribute_set_form(owner_of(kind, object), keyval, form);
	return MPI_SUCCESS;
}

int muster_attribute_get(enum kind kind, handle_t object, int keyval, MPI_Aint *value, int *flag)
{
	void *pointer;
	TRY(get_pointer(kind, object, keyval, &pointer, flag));
	if (!*flag)
		return MPI_SUCCESS;
	enum attribute_form form = keyval == MPI_WIN_BASE ? FORM_POINTER
				 : keyval == MPI_WIN_SIZE ? FORM_ADDRESS
				 : keyval_is_predefined(keyval) ? FORM_INTEGER
				 : attribute_form(owner_of(kind, object), keyval);
	*value = form == FORM_POINTER ? (MPI_Aint)pointer : form == FORM_ADDRESS ? *(MPI_Aint *)pointer : *(int *)pointer;
	return MPI_SUCCESS;
}

/* The class of one request, which keeps C's handle for as long as the request may write to it. */
struct shrinking {
	struct request_class class;
	const struct request_class *inner;
	MPI_Comm made;
	MPI_Fint *newcomm;
};

static int finish_shrinking(struct request *r, int code)
{
	const struct shrinking *s = (const struct shrinking *)r->class;
	code = s->inner->finish(r, code);
	if (s->made == MPI_COMM_NULL)
		*s->newcomm = handle_to_fortran(s->made);
	return code;
}

static void destroy_shrinking(struct request *r)
{
	struct shrinking *s = (struct shrinking *)r->class;
	r->class = s->inner;
	r->class->destroy(r);
	free(s);
}

int muster_comm_ishrink(MPI_Comm comm, MPI_Fint *newcomm, MPI_Request *request)
{
	struct shrinking *s = allocate(1, sizeof *s);
	*s = (struct shrinking){.made = MPI_COMM_NULL, .newcomm = newcomm};
	int code = PMPIX_Comm_ishrink(comm, &s->made, request);
	*newcomm = handle_to_fortran(s->made);
	if (code != MPI_SUCCESS) {
		free(s);
		return code;
	}
	struct request *r = request_of(*request);
	s->inner = r->class;
	s->class = (struct request_class){.finish = finish_shrinking, .destroy = destroy_shrinking};
	r->class = &s->class;
	return MPI_SUCCESS;
}

struct degrees muster_comm_degrees(MPI_Comm comm)
{
	const struct comm *c = comm_of(comm);
	return c ? (struct degrees){c->peers, c->indegree, c->outdegree} : (struct degrees){0};
}
