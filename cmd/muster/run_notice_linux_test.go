package main

import "testing"

// The process lives on, and so does its lease. Without the death notice the verdict would be "unreachable".
func TestARankThatExecsHasExited(t *testing.T) {
	t.Parallel()
	job := prepare(t, "-n 2 --lease-ttl 1h", scripted("barrier failure close", "barrier exec")...).begin()
	job.await("rank 0 lost 1")
	job.release()
	job.ends(0, "rank 1 failed: exited without closing the job")
}
