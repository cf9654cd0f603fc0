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
	timeout, err := ParseDuration(text)
	if err == nil {
		// A zero is refused, since it may mean "at once" as well as "never".
		if err = CheckFailureTimeout(timeout); err != nil {
			return 0, fmt.Errorf("%w; for none, give off", err)
		}
		return timeout, nil
	}
	word := Unquote(text)
	if on, err := ParseSwitch(word); err == nil && !on || strings.EqualFold(word, "default") {
		return 0, nil
	}
	return 0, fmt.Errorf("%q is neither a duration such as 250ms or 2s, nor off", text)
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
