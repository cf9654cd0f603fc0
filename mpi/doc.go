// Package mpi has no Go API. Its folders are the C library, which build.sh installs, and its tests run the programs
// in tests/ on both faces. Those need the tag slow, and a C compiler.
package mpi
