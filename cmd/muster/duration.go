package main

import (
	"time"

	"github.com/muster-ft/muster/internal/job/settings"
)

// duration is a flag's length of time as people type it, such as 90 or 1m30.
type duration time.Duration

func durationFlag(target *time.Duration, initial time.Duration) *duration {
	*target = initial
	return (*duration)(target)
}

func (d *duration) Set(text string) error {
	parsed, err := settings.ParseDuration(text)
	if err == nil {
		*d = duration(parsed)
	}
	return err
}

// String gives "0" for zero, so that the help shows no default.
func (d *duration) String() string {
	if *d == 0 {
		return "0"
	}
	return time.Duration(*d).String()
}

func (*duration) Type() string { return "duration" }
