package ranktest

import (
	"flag"
	"fmt"
	"runtime"
	"strconv"
	"sync"
	"testing"
)

// Meanwhile is t.Parallel for a test that mostly waits, as for a lease to run out. It begins a subtest for each case
// at once, and they go on beside the tests that follow. A parallel test would begin only after all the serial ones, and
// then keep a core's turn without using it. The subtests must not call Parallel themselves, nor depend on
// a variable that a later test sets.
func Meanwhile[Case any](t *testing.T, cases []Case, subtest func(t *testing.T, c Case)) {
	var running sync.WaitGroup
	for _, c := range cases {
		run := func() { t.Run(fmt.Sprint(c), func(t *testing.T) { subtest(t, c) }) }
		if InRank() {
			run()
		} else {
			running.Go(run)
		}
	}
	t.Parallel()
	running.Wait()
}

// MostlyWaiting is for the TestMain of a package whose parallel tests all leave the cores idle for most of their time.
// It lets three times as many run at once, unless the command line says how many.
func MostlyWaiting() {
	_ = flag.Set("test.parallel", strconv.Itoa(3*runtime.GOMAXPROCS(0))) // every test binary has the flag
}
