//go:build slow

package lifelines

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/testing/certtest"
	"github.com/muster-ft/muster/internal/testing/etcdtest"
	"github.com/muster-ft/muster/internal/testing/netlab"
)

const (
	rankVariable = "MUSTER_TEST_WATCHER"
	size         = 3
	// With this TTL no lease expires and no dispute over a split begins within the patience. A dispute over a
	// death has no majority. So only a last word can lead to the verdicts.
	ttl, patience = 5 * time.Minute, time.Minute
)

func TestMain(m *testing.M) {
	if os.Getenv(rankVariable) == "" {
		os.Exit(m.Run())
	}
	ctx, cancel := context.WithTimeout(context.Background(), ttl)
	defer cancel()
	job, err := ft.Init(ctx)
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println("has joined")
	for f := range job.World().Failures(ctx) {
		fmt.Printf("lost rank %d: %v\n", f.Rank, f.Cause)
	}
}

type rank struct {
	*exec.Cmd
	output string
}

// start gives a rank the namespaces that the clone flags name.
func start(t *testing.T, host string, number int, env []string, namespaces uintptr) rank {
	self, err := os.Executable()
	must(t, err)
	r := rank{exec.CommandContext(t.Context(), "nsenter", "--net=/run/netns/"+host, self), filepath.Join(t.TempDir(), "output")}
	output, err := os.Create(r.output)
	must(t, err)
	r.Env = append([]string{rankVariable + "=1", fmt.Sprint("MUSTER_RANK=", number)}, env...)
	r.Stdout, r.Stderr, r.SysProcAttr = output, output, &syscall.SysProcAttr{Cloneflags: namespaces}
	must(t, r.Start())
	must(t, output.Close())
	t.Cleanup(func() { _ = r.Wait() }) // it is always killed
	return r
}

func (r rank) await(t *testing.T, pattern string) {
	t.Helper()
	wanted := regexp.MustCompile(pattern)
	for deadline := time.Now().Add(patience); ; time.Sleep(2 * time.Millisecond) {
		output, err := os.ReadFile(r.output)
		if must(t, err); wanted.Match(output) {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("no line matches %q:\n%s", pattern, output)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func variables(t *testing.T, size int) []string {
	return []string{
		"MUSTER_JOB=lifelines", fmt.Sprint("MUSTER_SIZE=", size), "MUSTER_LOG=debug", fmt.Sprint("MUSTER_LEASE_TTL=", ttl),
		"MUSTER_ETCD=" + strings.Join(etcdtest.Start(t).Endpoints, ","),
	}
}

// Ranks that share process ids have no lifelines, and each death notice is awaited by one that dies too.
func TestSlowTheLastRankOnAHostHearsOfEveryDeath(t *testing.T) {
	const size = 7
	host, env := netlab.New(t, 1000, 1000).Host(0), variables(t, size)
	var ranks []rank
	for number := range size {
		ranks = append(ranks, start(t, host, number, env, 0))
	}
	for _, r := range ranks {
		r.await(t, "has joined")
	}
	for _, victim := range ranks[1:] {
		must(t, victim.Process.Signal(syscall.SIGSTOP))
	}
	for _, victim := range slices.Backward(ranks[1:]) {
		must(t, victim.Process.Kill())
		_ = victim.Wait() // it was killed
	}
	for number := 1; number < size; number++ {
		ranks[0].await(t, fmt.Sprintf("lost rank %d:", number))
	}
}

// Like containers, these ranks share their process ids with no other.
func TestSlowTheLastRankHearsOfEveryDeath(t *testing.T) {
	for name, c := range map[string]struct{ vanish, secure bool }{
		"the ports refuse":            {},
		"the addresses have vanished": {vanish: true},
		"under TLS":                   {secure: true},
	} {
		t.Run(name, func(t *testing.T) {
			lab := netlab.New(t, 1000, 1000)
			env := variables(t, size)
			if c.secure {
				env = append(env, certtest.NewAuthority().Issue(t).Variables("MUSTER_TLS_")...)
			}
			survivor := start(t, lab.Host(0), 0, env, syscall.CLONE_NEWPID)
			var victims []rank
			for number := 1; number < size; number++ {
				victims = append(victims, start(t, lab.Host(1), number, env, syscall.CLONE_NEWPID))
			}
			for _, victim := range victims {
				victim.await(t, `holding a lifeline.*peer\W+0\b`)
			}
			if c.vanish {
				lab.On(1, `nft add table inet gone ; add chain inet gone in { type filter hook input priority 0 ; } ;
					add rule inet gone in iifname != lo tcp flags syn drop`)
			}
			began := time.Now()
			for _, victim := range victims {
				must(t, victim.Process.Kill())
			}
			for number := 1; number < size; number++ {
				survivor.await(t, fmt.Sprintf("lost rank %d: unreachable", number))
			}
			t.Log("known after", time.Since(began))
		})
	}
}
