package ranktest

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"
)

// held is what a process holds before it joins a job.
type held struct {
	goroutines  goleak.Option
	descriptors []string
}

func holdings(t *testing.T) held {
	// The runtime opens its own poller at the first timer, and keeps it.
	time.Sleep(time.Microsecond)
	return held{goroutines: goleak.IgnoreCurrent(), descriptors: descriptors(t)}
}

// descriptors lists those of the kinds that the library opens.
func descriptors(t *testing.T) []string {
	paths, err := filepath.Glob("/proc/self/fd/*")
	if err != nil {
		t.Fatal(err)
	}
	var open []string
	for _, path := range paths {
		target, _ := os.Readlink(path) // the listing's own descriptor has gone
		if strings.HasPrefix(target, "socket:") || strings.HasPrefix(target, "anon_inode:") || strings.HasPrefix(target, "/memfd:") {
			open = append(open, filepath.Base(path)+" "+target)
		}
	}
	return open
}

// check fails the test if a closed job has left a goroutine, a descriptor or a mapping.
func (h held) check(r *Rank) {
	// goleak's own patience is too short for a machine that is busy with other ranks.
	err := goleak.Find(h.goroutines)
	for deadline := time.Now().Add(10 * time.Second); err != nil && time.Now().Before(deadline); {
		err = goleak.Find(h.goroutines)
	}
	r.Must(err)
	if leaked := slices.DeleteFunc(descriptors(r.T), func(d string) bool { return slices.Contains(h.descriptors, d) }); len(leaked) > 0 {
		r.Fatalf("leaked descriptors: %q", leaked)
	}
	maps, err := os.ReadFile("/proc/self/maps")
	r.Must(err)
	if n := strings.Count(string(maps), "/memfd:muster"); n > 0 {
		r.Fatalf("leaked %d mappings of shared memory", n)
	}
}
