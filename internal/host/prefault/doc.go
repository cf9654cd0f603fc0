// Package prefault backs the next few megabytes of Go's heap with memory in one step.
//
// A process that links gRPC fills that much before it has joined a job, and to fault it in a page at a time is a
// sixth of the work of a launch. The package imports little, so that its init comes before those that allocate.
package prefault
