package launch

import (
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

func TestCrowdNiceness(t *testing.T) {
	for _, c := range []struct{ ranks, cores, want int }{{1, 64, 0}, {32, 2, 0}, {33, 2, 3}, {128, 2, 9}, {256, 2, 12}, {256, 16, 0}} {
		if got := crowdNiceness(c.ranks, c.cores); got != c.want {
			t.Errorf("%d ranks on %d cores are %d nicer, want %d", c.ranks, c.cores, got, c.want)
		}
	}
}

func TestOnlyACrowdYieldsToTheLauncher(t *testing.T) {
	t.Parallel()
	for perCore, more := range map[int]int{16: 0, 64: 9} {
		child := exec.CommandContext(t.Context(), "sh", "-c", "read line; nice")
		var output strings.Builder
		child.Stdout, child.SysProcAttr = &output, &syscall.SysProcAttr{Setpgid: true}
		input, err := child.StdinPipe()
		must(t, err)
		must(t, child.Start())
		j := job{Config: Config{Ranks: perCore * runtime.NumCPU()}}
		j.yieldToLauncher(&rank{pid: child.Process.Pid})
		must(t, input.Close())
		must(t, child.Wait())
		if got, want := strings.TrimSpace(output.String()), strconv.Itoa(min(ownNiceness()+more, 19)); got != want {
			t.Errorf("one of %d ranks to a core has the niceness %s, want %s", perCore, got, want)
		}
	}
}
