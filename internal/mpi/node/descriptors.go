package node

import (
	"fmt"
	"os"
	"slices"
	"syscall"

	"go.uber.org/zap"

	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/transport"
)

const (
	// workingDescriptors covers etcd, the poller, and the handshakes and probes that are under way.
	workingDescriptors = 12
	// A link holds a pidfd or a socket. In a job of up to 16 ranks, one in shared memory holds two bells as well.
	// A larger job uses that room for its greater number of handshakes.
	shmBells, shmPeersWithBells = 2, 15
	// certainPeers is as many as a rank must be able to link to. Links are made on first use, and the
	// ranks of a larger job seldom all talk to each other. So any job starts under the usual limit of 1,024.
	certainPeers = 256
)

// raiseDescriptorLimit sees to it that the limit on open files leaves room for this member's links, and notes
// the limit. It needs no lock.
func (n *Node) raiseDescriptorLimit(transports []transport.Transport) error {
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit); err != nil {
		return fmt.Errorf("reading the limit on open files: %w", err)
	}
	open, _ := os.ReadDir("/dev/fd") // without it, the estimate is a little low
	peers, bells := min(n.size-1, certainPeers), 0
	if slices.ContainsFunc(transports, func(t transport.Transport) bool { return t.Name() == "shm" }) {
		bells = shmBells * min(peers, shmPeersWithBells)
	}
	needed := uint64(len(open) + workingDescriptors + peers + bells + 2*min(peers, fault.Lifelines))
	wanted := needed + uint64(n.size-1-peers)
	switch {
	case limit.Max < needed:
		return fmt.Errorf("%w: a rank of a job of %d needs %d descriptors, and the limit is %d; raise it with ulimit -n",
			syscall.EMFILE, n.size, needed, limit.Max)
	case limit.Max < wanted:
		n.log.Warn("the limit on open files is too low for a link to every rank", zap.Uint64("limit", limit.Max), zap.Uint64("needed", wanted))
	}
	if limit.Cur < wanted { // the Go runtime has raised it, unless the program has undone that
		limit.Cur = min(limit.Max, 2*wanted)
		if err := syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit); err != nil {
			return fmt.Errorf("raising the limit on open files to %d: %w", limit.Cur, err)
		}
	}
	n.descriptorLimit = limit.Cur
	return nil
}
