package settings

import (
	"fmt"
	"strings"
	"time"
)

// The range of a failure timeout. Under the least, the runtime's own pauses would convict healthy ranks.
const (
	leastFailureTimeout = 100 * time.Millisecond
	mostFailureTimeout  = 24 * time.Hour
)

// ParseFailureTimeout returns zero for a word that asks for none.
func ParseFailureTimeout(text string) (time.Duration, error) {
	switch strings.ToLower(Unquote(text)) {
	case "off", "none", "default":
		return 0, nil
	}
	timeout, err := ParseDuration(text)
	if err != nil {
		return 0, err
	}
	return timeout, CheckFailureTimeout(timeout)
}

// CheckFailureTimeout reports one that is out of range.
func CheckFailureTimeout(timeout time.Duration) error {
	if timeout < leastFailureTimeout || timeout > mostFailureTimeout {
		return fmt.Errorf("a failure timeout of %v is not between %v and a day", timeout, leastFailureTimeout)
	}
	return nil
}

// leaseToOutlast returns the TTL that keeps an expiry from cutting a failure timeout short, or zero if the default does.
func leaseToOutlast(timeout time.Duration) time.Duration {
	const defaultTTL = 3 * time.Second
	if timeout <= defaultTTL {
		return 0
	}
	return timeout
}
