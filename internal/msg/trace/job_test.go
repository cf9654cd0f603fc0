package trace_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/muster-ft/muster/chaos/btl"
	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/msg/trace"
	"github.com/muster-ft/muster/internal/testing/ranktest"
	"github.com/muster-ft/muster/transport"
)

// stories gives each operation in a rank's trace as one line, and each other event too.
func stories(t *testing.T, dir string, rank int) []string {
	files, _ := filepath.Glob(filepath.Join(dir, fmt.Sprintf("*.rank%d.*.json", rank)))
	if len(files) != 1 {
		t.Fatalf("rank %d has the files %v", rank, files)
	}
	var events []struct {
		Name, Ph, ID, S string
		Args            trace.Args
	}
	text, _ := os.ReadFile(files[0])
	if err := json.Unmarshal(text, &events); err != nil || strings.Contains(string(text), payload) {
		t.Fatalf("%v in %s", err, text)
	}
	var lines []string
	begun := map[string]int{}
	for _, e := range events {
		if e.Name == "unexpected" && e.S != "t" {
			t.Fatalf("an unexpected message has the scope %q, and would hide the rank's tracks in a viewer", e.S)
		}
		if e.Ph == "e" {
			e.Name = "done"
		}
		words := strings.Join(strings.Fields(e.Name+" "+e.Args.Protocol+e.Args.Cause+" "+e.Args.Path), " ")
		if e.Ph == "n" || e.Ph == "e" {
			lines[begun[e.ID]] += ", " + words
		} else {
			begun[e.ID], lines = len(lines), append(lines, words)
		}
	}
	return lines
}

const payload = "private"

func TestAKilledRankLeavesTheLifeOfEveryMessage(t *testing.T) {
	const small = 100
	var faults btl.Faults
	var dir string
	if !ranktest.InRank() {
		dir = t.TempDir()
	}
	spec := ranktest.Spec{
		Ranks: 2, Lost: []int{1}, Transport: "shm", Env: []string{"MUSTER_TRACE=" + dir, "MUSTER_PROTOCOLS=eager:4K,get"},
		Options: func(int) []ft.Option { return []ft.Option{faults.Option()} },
	}
	ranktest.Run(t, spec, func(r *ranktest.Rank) {
		c := r.World
		pass := func(data []byte) {
			if c.Rank() == 0 {
				r.Must(c.Send(r.Ctx, ft.Slice(data), 1, 0))
				return
			}
			_, err := c.Recv(r.Ctx, ft.Slice(data), 0, ft.AnyTag) // a wildcard is never express
			r.Must(err)
		}
		pass([]byte(payload)) // waits for the link
		r.Must(c.Barrier(r.Ctx))
		// Each message is sent only once its receive is posted, so that all of its life is on the express paths.
		data := ft.Slice([]byte(payload))
		for range small {
			if c.Rank() == 0 {
				_, err := c.Recv(r.Ctx, data, 1, 1)
				r.Must(err)
				r.Must(ft.WaitAll(r.Ctx, c.Isend(data, 1, 0)))
			} else {
				receive := c.Irecv(data, 0, 0)
				r.Must(c.Send(r.Ctx, ft.Slice([]byte(payload)), 0, 1))
				r.Must(ft.WaitAll(r.Ctx, receive))
			}
		}
		failures := []error{transport.ErrRefused, syscall.EAGAIN}
		faults.Intercept(func(btl.Access) (int, error) {
			err := failures[len(failures)-1]
			failures = failures[:max(1, len(failures)-1)]
			return 0, err
		})
		pass(make([]byte, 1<<20))
		if r.Must(c.Barrier(r.Ctx)); c.Rank() == 1 {
			r.AwaitNote("through")
			r.Die()
		}
		r.Note("through", "yes")
		r.AwaitFailed(1)
	})
	for rank, wanted := range []map[string]int{
		{"Isend express, protocol inline express, done": small, "Barrier, done": 2, "rank failed exited": 1, "ended job closed": 1},
		{"Irecv express, matched, protocol inline express, done": small, "Send express, protocol inline express, done": small,
			"Barrier, done": 2,
			"Recv, matched, protocol get, retry get, fallback put, fallback copy, done": 1},
	} {
		lines := stories(t, dir, rank)
		for story, n := range wanted {
			if got := len(slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return line != story })); got != n {
				t.Errorf("rank %d has %q %d times, not %d, in %q", rank, story, got, n, slices.Compact(slices.Clone(lines)))
			}
		}
	}
}
