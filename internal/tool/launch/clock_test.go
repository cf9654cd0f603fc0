package launch

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestDelaysStandStillWhileTheJobIsSuspended(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		posted := make(chan func(), 8)
		c := clock{post: func(work func()) { posted <- work }, alarms: map[*alarm]bool{}}
		start, rang := time.Now(), map[string]time.Duration{}
		set := func(name string, delay time.Duration) { c.after(delay, func() { rang[name] += time.Since(start) }) }
		runFor := func(d time.Duration) {
			for end := time.After(d); ; {
				select {
				case work := <-posted:
					work()
				case <-end:
					return
				}
			}
		}
		set("before", 10*time.Second)
		runFor(4 * time.Second)
		c.pause()
		runFor(time.Hour)
		set("during", time.Second)
		runFor(time.Hour)
		c.resume()
		runFor(time.Minute)
		if rang["before"] != 2*time.Hour+10*time.Second || rang["during"] != 2*time.Hour+5*time.Second {
			t.Errorf("the alarms rang at %v", rang)
		}
	})
}
