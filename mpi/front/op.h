/* Operators. */
#ifndef OP_H
#define OP_H

/* The kernels that the engine lacks, or NULL. */
extern core_kernel *const kernels[CORE_NUMBERS][CORE_OPERATIONS];

/* Checks that an operator can reduce a valid datatype, and describes it for the core. The description outlives the
 * operator, but that of a program's needs the datatype for as long as it is used. */
int op_describe(struct core_operator *described, MPI_Op op, struct datatype *type);

#endif
