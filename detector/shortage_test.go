package detector

import (
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/muster-ft/muster/detector/internal/rules"
)

// starve has every probe by one member fail with errno, and counts them.
func (c *cluster) starve(member int, errno syscall.Errno) *atomic.Int64 {
	var failures atomic.Int64
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lack = func(from int) error {
		if from != member {
			return nil
		}
		failures.Add(1)
		return errors.Join(errors.New("another rail is down"), os.NewSyscallError("socket", errno))
	}
	return &failures
}

// wantNoVerdict holds until the starved member has made so many probes, which is several times what a verdict takes.
func (c *cluster) wantNoVerdict(failures *atomic.Int64, probes int64) {
	c.t.Helper()
	eventually(c.t, "the member has tried for long", func() bool { return failures.Load() >= probes || len(c.keys("/verdicts/")) > 0 })
	if verdicts := c.keys("/verdicts/"); len(verdicts) > 0 {
		c.t.Fatalf("etcd has %v", verdicts)
	}
}

// After a minute without a link the kernel's answer no longer counts, and a rank without descriptors gives no other.
func (m *member) suspectForAMinute(peer int) {
	m.update(func() { m.rules.Suspected(time.Now().Add(-rules.LeaseGrace), peer, false) })
}

func TestAShortageIsNoEvidenceOfABrokenLink(t *testing.T) {
	t.Parallel()
	for _, errno := range []syscall.Errno{syscall.EMFILE, syscall.ENFILE, syscall.ENOBUFS, syscall.ENOMEM, syscall.EADDRINUSE} {
		t.Run(fmt.Sprint(int(errno)), func(t *testing.T) {
			c := newCluster(t)
			m := c.form(2)
			failures := c.starve(0, errno)
			m[0].set(func() { m[0].silent = true })
			m[0].suspectForAMinute(1)
			c.wantNoVerdict(failures, 40)
			m[0].wantWarning(t, "short of")
		})
	}
}

func TestARankThatIsShortLosesNoDisputeAndWinsNone(t *testing.T) {
	c := newCluster(t)
	m := c.form(3)
	failures := c.starve(0, syscall.EMFILE)
	m[0].set(func() { m[0].silent = true })
	m[1].suspectForAMinute(0)
	c.wantNoVerdict(failures, 3*rules.WitnessAttempts)
}

func TestAShortageIsNoEvidenceAgainstARankWithoutALease(t *testing.T) {
	c := newCluster(t)
	m := c.form(2)
	failures := c.starve(0, syscall.EMFILE)
	m[1].cutOff()
	c.wantNoVerdict(failures, 24)
}
