package main

import "testing"

func TestRanksAreToldOfTheFailureTimeout(t *testing.T) {
	t.Parallel()
	for _, flags := range []string{"--failure-timeout 250ms", "-x MUSTER_FAILURE_TIMEOUT=250ms"} {
		prepare(t, "-n 1 "+flags, "sh", "-c", `echo "<$MUSTER_FAILURE_TIMEOUT>"`).begin().ends(0, "<250ms>")
	}
	prepare(t, "-n 1 --failure-timeout 99ms true").begin().ends(2, "--failure-timeout", "between 100ms and a day")
}

func TestAFailureTimeoutThatMayBeMeantAsMillisecondsIsQuestioned(t *testing.T) {
	for _, c := range []struct {
		flag, variable string
		want           int
	}{{"250", "", 1}, {"", " 250 ", 1}, {"250ms", "250", 0}, {"250s", "", 0}, {"30", "", 0}, {"", "", 0}} {
		t.Setenv("MUSTER_FAILURE_TIMEOUT", c.variable)
		if got := (&runFlags{failureTimeout: c.flag}).doubtsOnFailureTimeout(); len(got) != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}
