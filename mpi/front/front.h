/* The C front of Muster's MPI library. It is compiled once for each face, against that face's mpi.h.
 *
 * A function is built by defining its PMPI_ name at the start of a line; the generator supplies its MPI_ name, and a
 * stub for each that is missing. Local calls are answered here, and the rest cross into the Go core.
 *
 * Inner functions return an MPI error code, made by REFUSE. Only a PMPI_ function raises one, by RAISE or CHECK,
 * with no lock held and nothing left to free, because a handler may longjmp. */
#ifndef FRONT_H
#define FRONT_H

#include <mpi.h>
#include <mpi-ext.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "predefined.h"

#define CORE_FRONT
#include "core.h"

#define EXPORT __attribute__((visibility("default")))
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)

/* The core's functions, which are set once it is loaded. */
#define CALL(result, name, parameters) extern result(*name) parameters;
#include "calls.def"
#undef CALL

#include "handle.h"
#include "error.h"
#include "job.h"
#include "comm.h"
#include "datatype.h"
#include "status.h"
#include "foreign.h"
#include "attribute.h"
#include "info.h"
#include "topology.h"
#include "recovery.h"

#endif
