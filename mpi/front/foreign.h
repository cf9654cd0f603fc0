/* What a binding for another language needs of the front, beyond MPI's own functions. Muster's Fortran library calls
 * these, and MPICH's libraries reach them through private_mpich.c. */
#ifndef FOREIGN_H
#define FOREIGN_H

#pragma GCC visibility push(default)

/* How an attribute was set. C reads an integer through a pointer to it. The numbers are MPICH's. */
enum attribute_form { FORM_POINTER = 0, FORM_ADDRESS = 1, FORM_INTEGER = 3 };

/* These call a keyval's callbacks in their own language. A value is the pointer or the integer itself. */
typedef void callback(void);
typedef int copy_caller(callback *function, handle_t object, int keyval, void *state, enum attribute_form form, void *in, void **out, int *flag);
typedef int delete_caller(callback *function, handle_t object, int keyval, enum attribute_form form, void *value, void *state);

void muster_keyval_set_callers(int keyval, copy_caller *copy, delete_caller *delete);

/* Both raise their errors. Fortran reads a pointer as its address, and a predefined attribute as its value. */
int muster_attribute_set(enum kind kind, handle_t object, int keyval, MPI_Aint value, enum attribute_form form);
int muster_attribute_get(enum kind kind, handle_t object, int keyval, MPI_Aint *value, int *flag);

/* Each says that the callbacks of a new object are Fortran's. */
void muster_errhandler_mark_fortran(MPI_Errhandler errhandler);
void muster_grequest_mark_fortran(MPI_Request request);
void muster_op_mark_fortran(MPI_Op op);

/* Raises an error that the binding has found, on MPI_COMM_WORLD, and returns its code. */
int muster_refuse(const char *call, int code, const char *reason);

/* MPIX_Comm_ishrink with Fortran's handle, which its request may still make null. */
int muster_comm_ishrink(MPI_Comm comm, MPI_Fint *newcomm, MPI_Request *request);

/* How many elements the arrays of a collective have. All are 0 if the handle is no communicator. */
struct degrees {
	int peers, sources, destinations;
};

struct degrees muster_comm_degrees(MPI_Comm comm);

#if FACE_OPENMPI
/* Fortran's MPI_BOTTOM and the like are variables, which are known by their addresses. */
extern MPI_Fint mpi_fortran_bottom_, mpi_fortran_in_place_, mpi_fortran_errcodes_ignore_, mpi_fortran_unweighted_, mpi_fortran_weights_empty_;
extern MPI_Status mpi_fortran_status_ignore_, mpi_fortran_statuses_ignore_;
extern char mpi_fortran_argv_null_, mpi_fortran_argvs_null_;
#endif

#pragma GCC visibility pop

#endif
