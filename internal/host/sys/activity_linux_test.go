package sys

import (
	"errors"
	"io"
	"os/exec"
	"strings"
	"testing"
	"time"
)

func TestABlockedProcessIsToldFromAFrozenOne(t *testing.T) {
	for states, want := range map[string]Activity{
		"S S S": {},
		"T T T": {},
		"D D D": {},
		"T D T": {},
		"t t t": {Traced: true},
		"S R S": {Runnable: true},
		"S D S": {Blocked: true},
	} {
		if got := activityOf(strings.Fields(states)); got != want {
			t.Errorf("threads in the states %s give %+v, want %+v", states, got, want)
		}
	}
}

func TestAProcessIsBusyIfItWantsToRunOrHasRun(t *testing.T) {
	earlier := &Activity{CPUTime: 1}
	for now, want := range map[Activity][2]bool{
		{CPUTime: 1}:                 {false, false},
		{CPUTime: 1, Traced: true}:   {false, false},
		{CPUTime: 2}:                 {false, true},
		{CPUTime: 1, Runnable: true}: {true, true},
		{CPUTime: 1, Blocked: true}:  {true, true},
	} {
		if got := [...]bool{now.BusySince(nil), now.BusySince(earlier)}; got != want {
			t.Errorf("%+v is busy %v without and with an earlier look, want %v", now, got, want)
		}
	}
}

func TestActivityShowsTheBriefestRun(t *testing.T) {
	cat := exec.CommandContext(t.Context(), "cat")
	in, inErr := cat.StdinPipe()
	out, outErr := cat.StdoutPipe()
	if err := errors.Join(inErr, outErr, cat.Start()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cat.Wait() }) // it is killed
	process := Identify(cat.Process.Pid)
	var before time.Duration
	for echo := range 10 {
		_, writeErr := in.Write([]byte{0})
		_, readErr := io.ReadFull(out, []byte{0})
		if err := errors.Join(writeErr, readErr); err != nil {
			t.Fatal(err)
		}
		for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(time.Millisecond) {
			a, err := process.Activity()
			if err != nil || time.Now().After(deadline) {
				t.Fatalf("echo %d: activity %+v after %v, error %v", echo, a, before, err)
			}
			if !a.Runnable && a.CPUTime > before {
				before = a.CPUTime
				break
			}
		}
	}
}
