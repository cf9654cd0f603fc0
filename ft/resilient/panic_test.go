package resilient

import (
	"context"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/mpi/bridge"
)

func TestAPanicUnderTheLockEndsTheProcess(t *testing.T) {
	const variable = "TEST_PANIC_IN"
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	if call := os.Getenv(variable); call != "" {
		panicUnderTheLock(ctx, t, call)
		return
	}
	for _, call := range []string{"Run", "Map"} {
		child := exec.CommandContext(ctx, os.Args[0], "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), variable+"="+call)
		output, err := child.CombinedOutput()
		if err == nil || !strings.Contains(string(output), "panic: a bug in a link") || !strings.Contains(string(output), "panicUnderTheLock") {
			t.Errorf("in %s, the process ended with %v:\n%s", call, err, output)
		}
	}
}

func panicUnderTheLock(ctx context.Context, t *testing.T, call string) {
	lockPatience = time.Millisecond
	job, err := ft.Init(ctx)
	if err != nil {
		t.Fatal(err)
	}
	defer job.Leave(ctx)
	bug := func() error {
		bridge.Comm(job.World()).Engine().Lock()
		panic("a bug in a link")
	}
	if call == "Run" {
		_, err = Run(ctx, job.World(), Config{}, func(context.Context, *Epoch) error { return bug() })
	} else {
		_, err = Map(ctx, job.World(), []int{0}, func(context.Context, int) (int, error) { return 0, bug() })
	}
	t.Errorf("it returned %v", err)
}
