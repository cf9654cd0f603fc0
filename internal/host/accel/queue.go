package accel

import (
	"cmp"
	"fmt"
	"reflect"
	"runtime"
	"time"

	"github.com/muster-ft/muster/internal/base/datatype"
	"github.com/muster-ft/muster/internal/base/fifo"
	"github.com/muster-ft/muster/internal/host/sys"
)

// job is work for the driver's stream. It cannot be canceled.
type job struct {
	start func() error // kept until the end, and with it the host memory
	done  func(error)
	event Event // zero if nothing was started
	err   error
}

// Copy starts a copy between extents of one size. Those on a device are Ready. Jobs end in order, each with a call
// of done on the device's goroutine. An error means that the device has failed.
func (d *Device) Copy(to, from Extent, done func(error)) {
	d.submit(done, func() error {
		// A collective in place may move data to where it is, which a driver need not allow.
		if to.memory == from.memory && to.geometry == from.geometry {
			return nil
		}
		for r := range rects(to, from) {
			if err := d.driver.Copy(r); err != nil {
				return err
			}
		}
		return nil
	})
}

// Reduces reports whether Reduce can apply an operator to elements of a type. Drivers know only Go's own numbers.
func (d *Device) Reduces(op datatype.Op, t *datatype.Type) bool {
	reducer, ok := d.driver.(Reducer)
	return ok && t.IsGoNumber() && reducer.Reduces(op, reflect.Kind(t.Scalar()))
}

// Reduce is Copy for out = low op high. The extents are flat.
func (d *Device) Reduce(op datatype.Op, t *datatype.Type, out, low, high Extent, done func(error)) {
	d.submit(done, func() error {
		return d.driver.(Reducer).Reduce(op, reflect.Kind(t.Scalar()), out.Place(), low.Place(), high.Place(), out.size)
	})
}

func (d *Device) submit(done func(error), start func() error) {
	d.mu.Lock()
	d.queued = append(d.queued, job{start: start, done: done})
	d.mu.Unlock()
	d.poke()
}

func (d *Device) poke() {
	select {
	case d.wake <- struct{}{}:
	default:
	}
}

const (
	// spinFor is how long the goroutine polls with nothing happening before it sleeps. A timer is too coarse for
	// the copy of a piece.
	spinFor = 200 * time.Microsecond
	// linger is how long it stays awake with nothing to do, since in an exchange the next job is near.
	linger       = 50 * time.Microsecond
	longestSleep = time.Millisecond
)

// stream has the jobs that were started, and the time since which the first of them has been first.
type stream struct {
	jobs  fifo.Queue[job]
	since time.Time
}

// run polls, because a driver does not call back once its device has failed.
func (d *Device) run() {
	defer close(d.stopped)
	var s stream
	timer := time.NewTimer(0)
	defer timer.Stop()
	for last := time.Now(); ; {
		started, closed := d.startQueued(&s)
		ended := d.endFinished(&s)
		marked, waiting := d.pollMarks()
		idle := !waiting && s.jobs.Len() == 0
		switch quiet := time.Since(last); {
		case closed && idle:
			return
		case started || ended || marked:
			last = time.Now()
		case quiet < linger || !idle && quiet < spinFor:
			sys.Yield()
			runtime.Gosched()
		case idle:
			<-d.wake
		default:
			timer.Reset(min(quiet/8, longestSleep))
			select {
			case <-d.wake:
			case <-timer.C:
			}
		}
	}
}

func (d *Device) startQueued(s *stream) (started, closed bool) {
	d.mu.Lock()
	queued, failure, closed := d.queued, d.err, d.closed
	d.queued = nil
	d.mu.Unlock()
	if s.jobs.Len() == 0 {
		s.since = time.Now()
	}
	for _, j := range queued {
		if failure == nil {
			// A part of a job that fails may have started, so its event is needed all the same.
			err := j.start()
			j.event, j.err = d.driver.Record()
			if err = cmp.Or(err, j.err); err != nil {
				failure = d.fail(err)
			}
		}
		j.err = failure
		s.jobs.Push(j)
	}
	return len(queued) > 0, closed
}

func (d *Device) endFinished(s *stream) (ended bool) {
	for s.jobs.Len() > 0 {
		if j := s.jobs.Front(); j.event != 0 {
			waited := time.Since(s.since) // read first, or a freeze after the query would count against the device
			fired, err := d.driver.Query(j.event)
			switch {
			case fired:
				s.since = time.Now()
			case err != nil:
				j.err = d.fail(err)
			case waited > d.patience:
				j.err = d.fail(fmt.Errorf("a copy has not ended after %v", d.patience))
			default:
				return ended
			}
			d.driver.Release(j.event)
		}
		j := s.jobs.Pop()
		j.done(j.err)
		ended = true
	}
	return ended
}
