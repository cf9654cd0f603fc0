package cl

import "github.com/muster-ft/muster/internal/host/accel"

// Copy implements accel.Driver. The library may hold the copy back until Record.
func (d *Driver) Copy(r accel.Rect) error {
	if r.To.Pitch == r.Width && r.From.Pitch == r.Width {
		r.Width, r.Rows = r.Width*r.Rows, 1
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	switch to, from := r.To, r.From; {
	case to.Host != nil || from.Host != nil || !overlap(to.Allocation, from.Allocation):
		return d.enqueue(r)
	case to.Address+uintptr(to.Offset) == from.Address+uintptr(from.Offset) && (r.Rows == 1 || to.Pitch == from.Pitch):
		return nil // OpenCL refuses to copy data onto itself
	}
	return d.copyWithin(r)
}

func overlap(a, b accel.Allocation) bool {
	return a.Address < b.Address+uintptr(b.Size) && b.Address < a.Address+uintptr(a.Size)
}

func (d *Driver) enqueue(r accel.Rect) error {
	switch flat := r.Rows == 1; {
	case r.To.Host != nil && flat:
		return d.started(transfer(clEnqueueReadBuffer, d.copies, r.From, r.To, r.Width))
	case r.To.Host != nil:
		return d.started(transferRect(clEnqueueReadBufferRect, d.copies, r.From, r.To, r.Width, r.Rows))
	case r.From.Host != nil && flat:
		return d.started(transfer(clEnqueueWriteBuffer, d.copies, r.To, r.From, r.Width))
	case r.From.Host != nil:
		return d.started(transferRect(clEnqueueWriteBufferRect, d.copies, r.To, r.From, r.Width, r.Rows))
	case flat:
		return d.started(clEnqueueCopyBuffer.enqueue(nil, d.copies, r.From.Handle, r.To.Handle,
			uintptr(r.From.Offset), uintptr(r.To.Offset), uintptr(r.Width)))
	}
	return d.started(copyRect(d.copies, r))
}

// detourBytes bounds the buffer through which copyWithin takes rows.
const detourBytes = 1 << 20

// copyWithin copies inside one buffer. There OpenCL refuses unequal pitches, and some libraries take rows that
// interleave for an overlap, so several rows go by way of another buffer.
func (d *Driver) copyWithin(r accel.Rect) error {
	batch := min(r.Rows, max(1, detourBytes/r.Width))
	detour := accel.Place{Pitch: r.Width}
	if batch > 1 {
		var err error
		if detour.Handle, err = d.createBuffer(0, batch*r.Width); err != nil {
			batch = 1 // which is only slower
		} else {
			defer d.Free(detour.Allocation)
		}
	}
	for left := r.Rows; left > 0; left -= batch {
		part := accel.Rect{To: r.To, From: r.From, Width: r.Width, Rows: min(batch, left)}
		if part.Rows > 1 {
			part.To = detour
			if err := d.enqueue(part); err != nil {
				return err
			}
			part.To, part.From = r.To, detour
		}
		if err := d.enqueue(part); err != nil {
			return err
		}
		r.To.Offset += batch * r.To.Pitch
		r.From.Offset += batch * r.From.Pitch
	}
	return nil
}
