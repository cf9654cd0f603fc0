package cl

import (
	"sync"
	"syscall"

	"github.com/ebitengine/purego"
)

// action has room for any system's struct sigaction, all of which begin with the handler.
type action [32]uintptr

var opening sync.Mutex

// keepSignals returns a function that puts back the present signal handlers. As it starts, a library that contains
// LLVM takes over most of them, after which a program would miss signals that it has asked for. SIGFPE is left to
// the library, which needs it for a kernel on the CPU that divides by zero.
func keepSignals() (restore func()) {
	address, err := purego.Dlsym(purego.RTLD_DEFAULT, "sigaction")
	if err != nil {
		return func() {} // then no library can call it either
	}
	f := &function{"sigaction", address}
	opening.Lock()
	var before [32]action
	for signal := 1; signal < len(before); signal++ {
		before[signal] = swapAction(f, signal, nil)
	}
	return func() {
		defer opening.Unlock()
		for signal := 1; signal < len(before); signal++ {
			if signal != int(syscall.SIGFPE) && swapAction(f, signal, nil)[0] != before[signal][0] {
				swapAction(f, signal, &before[signal])
			}
		}
	}
}
