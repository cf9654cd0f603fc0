package coll

import (
	"cmp"
	"context"
	"errors"

	"github.com/muster-ft/muster/internal/base/datatype"
	"github.com/muster-ft/muster/internal/host/accel"
)

// A collective with a buffer on a device runs the same schedule as any other, so its ranks need not agree on where
// their buffers are. It runs in one of two ways. Resident, its areas are on the device: its messages are staged or
// pulled, and the device moves and reduces. Otherwise its buffers are packed and unpacked, and the
// schedule runs on the host.

// residentFrom is the size from which a copy for each message costs less than taking the buffers to the host.
const residentFrom = 128 << 10

// onDevice is the extra state of such a run.
type onDevice struct {
	// source and target have begun, unless they are on the host.
	source, target accel.Extent
	schedule       *schedule
	device         *accel.Device // nil unless the run is resident
	areas          [areas]accel.Extent
	scratch        accel.Extent // holds the areas that are not buffers
	// working is set while the device has a step. It counts among the run's outstanding operations.
	working bool
	cancel  context.CancelFunc
}

// beginOnDevice begins the use of the buffers that are on a device. Its caller holds no lock.
func (r *run) beginOnDevice() (err error) {
	var source, target accel.Extent
	if r.source.OnDevice() {
		source, err = accel.Of(r.source).Begin()
	}
	if err == nil && r.target.OnDevice() {
		target, err = accel.Of(r.target).Begin()
	}
	if source.Begun() || target.Begun() {
		r.onDevice = &onDevice{source: source, target: target}
	}
	return err
}

// end follows the last step.
func (d *onDevice) end() {
	for _, x := range [...]accel.Extent{d.source, d.target} {
		if x.Begun() {
			x.End()
		}
	}
	if d.scratch.Begun() {
		d.scratch.Recycle()
	}
}

// prepareResident makes the run resident if that is possible and pays.
func (r *run) prepareResident(s *schedule) bool {
	d := r.onDevice
	device := cmp.Or(d.source.Device(), d.target.Device())
	switch {
	case r.source.Size() > 0 && d.source.Device() != device, r.target.Size() > 0 && d.target.Device() != device,
		max(r.source.Size(), r.target.Size()) < residentFrom,
		r.custom != nil, r.kernel != nil && !device.Reduces(r.builtin, r.source.Type()):
		return false
	}
	d.device, d.schedule = device, s
	d.areas[input], d.areas[output] = d.source, d.target
	r.steps = append([]step{{action: reside}}, r.addPacking(s, d.source.Flat(), d.target.Flat())...)
	return true
}

// computeOnDevice is compute for a step that the device takes part in. It reports false for any other.
func (r *run) computeOnDevice(s *step) (taken bool) {
	d := r.onDevice
	switch {
	case s.action == reside:
		r.reside()
	case s.at.size() == 0:
		return false
	case d.device != nil:
		r.computeResident(s)
	case s.action == pack && d.source.Begun():
		host := r.bytes(s.at)
		r.workAside(func(ctx context.Context) error { return d.source.Read(ctx, host) }, r.stepDone)
	case s.action == unpack && d.target.Begun():
		host := r.bytes(s.at)
		r.workAside(func(ctx context.Context) error { return d.target.Part(0, len(host)).Write(ctx, host) }, r.stepDone)
	default:
		return false
	}
	return true
}

// reside waits for the caller's streams, and finds the areas that are missing. If the device has no room for them,
// the run moves to the host.
func (r *run) reside() {
	const align = 256
	d, total := r.onDevice, 0
	var missing []place
	for _, s := range r.steps {
		if s.action == allocate {
			missing = append(missing, place{s.at.area, total, total + s.at.size()})
			total += (s.at.size() + align - 1) &^ (align - 1)
		}
	}
	r.workAside(func(ctx context.Context) (err error) {
		for _, x := range [...]accel.Extent{d.source, d.target} {
			if err == nil && x.Begun() {
				err = x.Await(ctx)
			}
		}
		if err == nil && total > 0 {
			d.scratch, err = d.device.Scratch(total)
		}
		return err
	}, func(err error) {
		if errors.Is(err, accel.ErrNoMemory) {
			_, flatIn := r.source.Contiguous()
			_, flatOut := r.target.Contiguous()
			needs := r.needs // as the budget has it
			d.device, err = nil, nil
			r.steps = append(r.steps[:1], r.addPacking(d.schedule, flatIn, flatOut)...)
			r.needs = needs
		} else if err == nil {
			for _, p := range missing {
				d.areas[p.area] = d.scratch.Part(p.start, p.end)
			}
		}
		r.stepDone(err)
	})
}

func (d *onDevice) extent(p place) accel.Extent { return d.areas[p.area].Part(p.start, p.end) }

func (r *run) isResident() bool { return r.onDevice != nil && r.onDevice.device != nil }

// buffer returns that of a send or a receive.
func (r *run) buffer(p place) datatype.Buffer {
	switch {
	case r.laidOut:
		return r.part(p)
	case !r.isResident():
		return datatype.Bytes(r.bytes(p))
	case p.size() == 0:
		return datatype.Buffer{}
	}
	return r.onDevice.extent(p).Bytes()
}

func (r *run) computeResident(s *step) {
	d, e := r.onDevice, r.group.owner.Engine()
	done := func(err error) {
		e.Lock()
		defer e.Unlock()
		r.stepDone(err)
	}
	r.beginWork(nil)
	switch s.action {
	case combine:
		d.device.Reduce(r.builtin, r.source.Type(), d.extent(s.at), d.extent(s.low), d.extent(s.high), done)
	case move:
		d.device.Copy(d.extent(s.at), d.extent(s.low), done)
	case pack:
		d.device.Copy(d.extent(s.at), d.source, done)
	default:
		d.device.Copy(d.target.Part(0, s.at.size()), d.extent(s.at), done)
	}
}

func (r *run) beginWork(cancel context.CancelFunc) {
	r.onDevice.working, r.onDevice.cancel = true, cancel
	r.outstanding++
}

// workAside does a step that blocks. Its context ends if the run fails.
func (r *run) workAside(work func(context.Context) error, then func(error)) {
	ctx, cancel := context.WithCancel(context.Background())
	r.beginWork(cancel)
	var err error
	r.group.work.Aside(func() { err = work(ctx) }, func() {
		cancel()
		then(err)
	})
}

func (r *run) stepDone(err error) {
	if err = r.group.work.LeaveIfLost(err); err != nil {
		r.abandon(err)
	}
	r.onDevice.working = false
	r.outstanding--
	r.position++
	r.advance()
}

// isWorking reports that the run must wait for its device. If the run has failed, it has the device stop soon.
func (r *run) isWorking() bool {
	d := r.onDevice
	if d.working && r.err != nil && d.cancel != nil {
		d.cancel()
	}
	return d.working
}
