package main

import "testing"

func TestRanksAreToldOfTheFailureTimeout(t *testing.T) {
	t.Parallel()
	for _, flags := range []string{"--failure-timeout 250ms", "-x MUSTER_FAILURE_TIMEOUT=250ms"} {
		prepare(t, "-n 1 "+flags, "sh", "-c", `echo "<$MUSTER_FAILURE_TIMEOUT>"`).begin().ends(0, "<250ms>")
	}
	prepare(t, "-n 1 --failure-timeout 99ms true").begin().ends(2, "--failure-timeout", "between 100ms and a day")
}
