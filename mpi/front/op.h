/* Operators. */
#ifndef OP_H
#define OP_H

/* The kernels that the engine lacks, or NULL. */
extern core_kernel *const kernels[CORE_NUMBERS][CORE_OPERATIONS];

/* Checks that an operator can reduce a valid datatype, and describes it for the core. The description outlives the
 * operator, but that of a program's needs the datatype for as long as it is used. */
int op_describe(struct core_operator *described, MPI_Op op, struct datatype *type);

typedef void op_caller(MPI_User_function *function, void *in, void *inout, int count, MPI_Datatype type);

/* Says that an operator is from MPI's C++ bindings. It replaces the function unless given NULL, and returns the former one. */
MPI_User_function *op_make_cxx(MPI_Op op, MPI_User_function *function);
/* Each face has these with its private names. */
op_caller op_call_cxx;
bool op_marked_fortran(MPI_Op op);

#endif
