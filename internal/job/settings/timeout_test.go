package settings

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/muster-ft/muster/internal/base/fault"
)

func TestTheFailureTimeoutAndTheLeaseThatOutlastsIt(t *testing.T) {
	for _, c := range []struct {
		text, ttl            string
		wantTimeout, wantTTL time.Duration
	}{
		{"", "", 0, 0},
		{"Off", "", 0, 0},
		{"false", "", 0, 0},
		{"No", "", 0, 0},
		{"default", "", 0, 0},
		{"1", "", time.Second, 0},
		{"100ms", "", 100 * time.Millisecond, 0},
		{"0.25", "", 250 * time.Millisecond, 0},
		{"1m", "", time.Minute, time.Minute},
		{"1m", "5s", time.Minute, 5 * time.Second},
	} {
		s, err := fromEnvironment(t, Settings{}, "MUSTER_FAILURE_TIMEOUT="+c.text, "MUSTER_LEASE_TTL="+c.ttl)
		if err != nil || s.FailureTimeout != c.wantTimeout || s.LeaseTTL != c.wantTTL {
			t.Errorf("%+v: got %v, %v, %v", c, s.FailureTimeout, s.LeaseTTL, err)
		}
	}
	for _, text := range []string{"99ms", "0", "-1s", "25h", "soon", "on"} {
		_, err := fromEnvironment(t, Settings{}, "MUSTER_FAILURE_TIMEOUT="+text)
		if !errors.Is(err, fault.ErrInvalid) || !strings.Contains(err.Error(), "MUSTER_FAILURE_TIMEOUT") || !strings.Contains(err.Error(), " off") {
			t.Errorf("%q: got %v", text, err)
		}
	}
}
