//go:build linux

package main

// #include "core.h"
import "C"

import (
	"os"
	"runtime"
	"strings"
)

// core_settle fits the runtime to the process that has loaded it.
//
//export core_settle
func core_settle(environment **C.char, count C.int) {
	// A thread that has returned to C keeps its P for some milliseconds, so there must be more than the program has
	// threads. Setting the number also keeps the runtime from lowering it when the program binds itself to a core.
	const spare = 4
	runtime.GOMAXPROCS(runtime.GOMAXPROCS(0) + spare)

	// The runtime has read the variables that the process began with. Each change here is made in C too, where it is none.
	current := map[string]string{}
	for _, entry := range array(environment, count) {
		name, value, _ := strings.Cut(C.GoString(entry), "=")
		if _, seen := current[name]; !seen {
			current[name] = value
		}
	}
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(entry, "=")
		if _, kept := current[name]; !kept {
			_ = os.Unsetenv(name) // cannot fail on Linux
		}
	}
	for name, value := range current {
		if old, set := os.LookupEnv(name); !set || old != value {
			_ = os.Setenv(name, value) // fails only for an empty name
		}
	}
}
