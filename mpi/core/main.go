//go:build cgo && linux

// Command core is the Go half of the C library, built with -buildmode=c-shared. The C front loads it in MPI_Init,
// checks every argument, and calls the functions of calls.def. It serves both faces.
//
// The engine's lock guards everything here. An exported function takes it with enter.
package main

// #cgo CFLAGS: -Wall -Wextra -Werror -Wno-unused-parameter
// #cgo LDFLAGS: -Wl,--wrap=pthread_create
import "C"

func main() {}
