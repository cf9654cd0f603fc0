package sched

import "context"

// PostNotice is notice.Post. Some processes can post none, so that the other proofs of a death are played too.
func PostNotice() (address string, withdraw func()) {
	p := Self()
	if p.PID%3 == 0 {
		return "", func() {}
	}
	p.noticePosted = true
	return "posted", func() { p.noticePosted = false }
}

// AwaitNotice is notice.Await.
func AwaitNotice(ctx context.Context, pid int, _ string) (died, reached bool) {
	if Exited(pid) {
		return false, false
	}
	return AwaitExit(ctx, pid) && world.processes[pid-1].noticePosted, true
}
