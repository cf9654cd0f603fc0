package settings

import (
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestDurationsAsPeopleTypeThem(t *testing.T) {
	for want, texts := range map[time.Duration][]string{
		90 * time.Second:       {"1m30", "90", "1.5m", "1m30s", "1 min 30 sec", "90 Seconds", "0:01:30", `"90s"`, "+90s\r\n"},
		3 * time.Second:        {" 3 S", "3.", "3000ms"},
		90 * time.Minute:       {"1h30", "1 hour 30 minutes", "01:30:00"},
		500 * time.Millisecond: {".5", "0.5s", "500000µs"},
		36 * time.Hour:         {"1d12", "1.5 days"},
		0:                      {"0", "0s"},
	} {
		for _, text := range texts {
			if got, err := ParseDuration(text); got != want || err != nil {
				t.Errorf("%q gave %v and error %v, want %v", text, got, err, want)
			}
		}
	}
	for _, text := range []string{"", "s", "soon", "-1s", "1 5", "1,5s", "1s500", "1:30", "1.2.3", "3x", "1e3", "999999999h"} {
		if got, err := ParseDuration(text); err == nil {
			t.Errorf("%q gave %v, want an error", text, got)
		}
	}
}

func TestAPrintedDurationReadsBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := time.Duration(rapid.Int64Range(0, int64(100*time.Hour)).Draw(t, "nanoseconds"))
		if got, err := ParseDuration(want.String()); got != want || err != nil {
			t.Fatalf("%v gave %v and error %v", want, got, err)
		}
	})
}

func TestListsAsPeopleTypeThem(t *testing.T) {
	for _, text := range []string{"a,b", " a, b,", "a b\r\n", "a;b", `"a, b"`, `'a', "b"`, `"a","b"`, "a,,\tb"} {
		if got := List(text); !slices.Equal(got, []string{"a", "b"}) {
			t.Errorf("%q gave %q", text, got)
		}
	}
}

func TestTheWaitOfInitAndTheFailureDomain(t *testing.T) {
	for text, want := range map[string]time.Duration{"": 0, "10 min": 10 * time.Minute, "0": Forever, "Never": Forever} {
		s, err := fromEnvironment(t, Settings{}, "MUSTER_INIT_TIMEOUT="+text, "MUSTER_FAILURE_DOMAIN='Rack 7'\r")
		if s.InitTimeout != want || s.FailureDomain != "Rack 7" || err != nil {
			t.Errorf("%q gave %v, %q and error %v, want %v", text, s.InitTimeout, s.FailureDomain, err, want)
		}
	}
}
