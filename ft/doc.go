// Package ft is fault-tolerant message passing: MPI-style messages and collectives with ULFM semantics.
//
// A program calls [Init], talks over [Job.World], and ends with [Job.Close]. When a rank dies, the
// calls that need it return [ErrProcFailed] and all others go on working. The survivors can then
// interrupt each other with [Comm.Revoke], settle a question with [Comm.Agree], and carry on without
// the dead in the communicator that [Comm.Shrink] makes.
//
// Every method is safe for concurrent use. Collectives and agreements match in call order, so callers
// order those on each communicator. An operation owns its buffers until it has given its result, and
// never touches them afterwards.
package ft
