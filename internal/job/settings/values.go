package settings

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/muster-ft/muster/internal/host/env"
)

// Variable returns a variable's value, unquoted.
func Variable(name string) string { return env.Get(name) }

// Unquote gives what a rank would read from a variable with this value.
func Unquote(text string) string { return env.Unquote(text) }

// List splits at commas, semicolons and white space, and drops empty items and the quotes round an item.
func List(text string) []string {
	var items []string
	for item := range strings.FieldsFuncSeq(Unquote(text), func(r rune) bool { return r == ',' || r == ';' || unicode.IsSpace(r) }) {
		if item = Unquote(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}

func parseWhole(text string) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil {
		return 0, fmt.Errorf("%q is not a whole number", text)
	}
	return n, nil
}

// ParseSwitch reads a yes or a no.
func ParseSwitch(text string) (bool, error) { return env.ParseSwitch(text) }

var (
	durationTerm = regexp.MustCompile(`^(\d+\.?\d*|\.\d+)\s*(\pL*)\s*`)
	clockTime    = regexp.MustCompile(`^(\d+):([0-5]\d):([0-5]\d)$`)
)

// ParseDuration reads a duration that is not negative: Go's forms, units in words, H:MM:SS, or a bare
// number of seconds. A bare number after hours or minutes has the next unit, so 1m30 is 90 seconds.
func ParseDuration(text string) (time.Duration, error) {
	bad := fmt.Errorf("%q is not a duration such as 3s or 1m30s", text)
	rest := clockTime.ReplaceAllString(strings.TrimPrefix(strings.ToLower(Unquote(text)), "+"), "${1}h${2}m${3}s")
	var total float64
	for implied, first := time.Second, true; first || rest != ""; first = false {
		term := durationTerm.FindStringSubmatch(rest)
		if term == nil {
			return 0, bad
		}
		rest = rest[len(term[0]):]
		unit, next := durationUnit(term[2])
		if term[2] == "" && rest == "" {
			unit = implied
		}
		number, err := strconv.ParseFloat(term[1], 64)
		if total += number * float64(unit); unit == 0 || err != nil || total >= math.MaxInt64 {
			return 0, bad
		}
		implied = next
	}
	return time.Duration(math.Round(total)), nil
}

// durationUnit returns the unit of a name, and that of a bare number after it. Zero stands for none.
func durationUnit(name string) (unit, next time.Duration) {
	switch name {
	case "ns":
		return time.Nanosecond, 0
	case "us", "µs", "μs", "usec":
		return time.Microsecond, 0
	case "ms", "msec", "msecs", "millisecond", "milliseconds":
		return time.Millisecond, 0
	case "s", "sec", "secs", "second", "seconds":
		return time.Second, 0
	case "m", "min", "mins", "minute", "minutes":
		return time.Minute, time.Second
	case "h", "hr", "hrs", "hour", "hours":
		return time.Hour, time.Minute
	case "d", "day", "days":
		return 24 * time.Hour, time.Hour
	}
	return 0, 0
}
