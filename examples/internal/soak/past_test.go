//go:build slow

package soak

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/muster-ft/muster/examples/internal/jobtest"
	"github.com/muster-ft/muster/examples/internal/soak/usage"
	"github.com/muster-ft/muster/internal/tool/launch"
)

var (
	respawns = flag.Int("respawns", 384, "how many ranks TestSlowPastMembersCostNothing kills")
	kills    = flag.Int("kills", 4, "how many of those it kills at once")
)

// The launcher of `muster run` runs in this process, where its heap and goroutines can be counted.
func TestSlowPastMembersCostNothing(t *testing.T) {
	const mostSamples, patience = 200, time.Minute
	rounds := *respawns / max(*kills, 1)
	if *kills < 1 || rounds < 4*leastSamples {
		t.Fatalf("-kills must be positive, and -respawns at least %d times as much", 4*leastSamples)
	}
	t.Logf("-seed %d", *seed)
	churn := filepath.Join(t.TempDir(), "churn")
	must(t, jobtest.Build(churn, "./churn"))
	samples, output, err := os.Pipe()
	must(t, err)
	input, goOn, err := os.Pipe()
	must(t, err)
	defer func() { must(t, errors.Join(samples.Close(), input.Close(), goOn.Close())) }()

	ctx, cancel := context.WithCancel(t.Context())
	var said lastWords
	ended := make(chan error, 1)
	go func() {
		every := max(2, rounds/mostSamples)
		code, err := launch.Run(ctx, launch.Config{
			Ranks: 2**kills + 2, Respawns: rounds * *kills, Program: churn, Stdin: input, Stdout: output, Stderr: &said,
			Args: strings.Fields(fmt.Sprintf("-rounds %d -kills %d -every %d -seed %d", rounds, *kills, every, *seed)),
		})
		if code != 0 {
			err = errors.Join(err, fmt.Errorf("the job exited %d after:\n%s", code, said))
		}
		ended <- errors.Join(err, output.Close())
	}()
	var table figures
	func() {
		defer func() { cancel(); must(t, <-ended) }()
		for decoder := json.NewDecoder(samples); ; {
			var s usage.Sample
			must(t, samples.SetReadDeadline(time.Now().Add(patience)))
			if err = decoder.Decode(&s); errors.Is(err, io.EOF) {
				return
			}
			must(t, err)
			table.take(t, &s, rounds)
			_, err = goOn.WriteString("\n")
			must(t, err)
		}
	}()
	table.requireFlat(t)
}

// figures has a gauge for each thing that is measured, in the order in which take gives them.
type figures struct {
	gauges []*gauge
	// The times are shown and not judged, since they depend on what else the machine does.
	last                  usage.Sample
	lastAt                time.Time
	lastLauncher          usage.Usage
	wall, first, launcher []int // µs for each respawn
	tenth                 int   // of the run that has been reported
}

func (f *figures) take(t *testing.T, s *usage.Sample, rounds int) {
	arrived := time.Now()
	launcher, err := usage.Measure()
	must(t, err)
	keys, bytes, database := inspectEtcd(t, s.Etcd)
	next := 0
	add := func(name string, value, slack int) {
		if next++; next > len(f.gauges) {
			f.gauges = append(f.gauges, &gauge{name: name, slack: slack})
		}
		f.gauges[next-1].add(value)
	}
	// Members are forgotten in batches, so there is slack for about one, and for links that are being set up.
	process := func(name string, u usage.Usage, heapSlackKiB int) {
		add(name+": KiB of heap", u.Heap>>10, heapSlackKiB)
		add(name+": goroutines", u.Goroutines, 8)
		add(name+": descriptors", u.Descriptors, 8)
		add(name+": mappings", u.Mappings, 24)
	}
	process("rank 0", s.First, 128)
	process("the first spare", s.Elder, 128)
	process("the newest spare", s.Newest, 128)
	process("the launcher, with etcd", launcher, 512)
	add("KiB that the newest spare has read", s.Newest.Read>>10, 24)
	add("etcd: keys", keys, 100)
	add("etcd: KiB of keys and values", bytes>>10, 16)
	add("etcd: KiB of database", database>>10, 256)

	if n := time.Duration((s.Round - f.last.Round) * *kills); f.last.Round > 0 {
		each := func(d time.Duration) int { return int((d / n).Microseconds()) }
		f.wall, f.first = append(f.wall, each(arrived.Sub(f.lastAt))), append(f.first, each(s.First.CPU-f.last.First.CPU))
		f.launcher = append(f.launcher, each(launcher.CPU-f.lastLauncher.CPU))
	}
	f.last, f.lastAt, f.lastLauncher = *s, time.Now(), launcher
	if tenth := 10 * s.Round / rounds; tenth > f.tenth {
		f.tenth = tenth
		t.Logf("%d respawns: KiB of heap %d in rank 0, %d in the newest spare, %d in the launcher; %d keys, %d KiB of database; %d µs each",
			s.Round**kills, s.First.Heap>>10, s.Newest.Heap>>10, launcher.Heap>>10, keys, database>>10, f.wall[len(f.wall)-1])
	}
}

func (f *figures) requireFlat(t *testing.T) {
	for _, g := range f.gauges {
		g.requireFlat(t)
	}
	t.Logf("µs for each respawn, by quarter: %v, with %v of CPU in rank 0 and %v in the launcher", quarters(f.wall), quarters(f.first), quarters(f.launcher))
}

func inspectEtcd(t *testing.T, endpoint string) (keys, bytes, database int) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	client, err := clientv3.New(clientv3.Config{Endpoints: []string{endpoint}, Logger: zap.NewNop()})
	must(t, err)
	defer func() { must(t, client.Close()) }()
	all, err := client.Get(ctx, "/", clientv3.WithPrefix())
	must(t, err)
	for _, kv := range all.Kvs {
		bytes += len(kv.Key) + len(kv.Value)
	}
	status, err := client.Status(ctx, endpoint)
	must(t, err)
	return len(all.Kvs), bytes, int(status.DbSize)
}

// lastWords keeps the end of what is written to it, since all of it would count as the launcher's heap.
type lastWords []byte

func (w *lastWords) Write(text []byte) (int, error) {
	const most = 8 << 10
	*w = append(*w, text...)
	*w = (*w)[max(0, len(*w)-most):]
	return len(text), nil
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
