package storage

import (
	"context"
	"encoding/binary"
	"fmt"
	"time"

	"github.com/muster-ft/muster/internal/base/wire"
	"github.com/muster-ft/muster/internal/host/sys"
)

const (
	heartbeatPeriod = time.Second
	// heartbeatLimit gives up on a heartbeat in time for the next ones to count.
	heartbeatLimit = 3 * time.Second
	// stopLimit is how long Stop waits for a heartbeat that is being written.
	stopLimit = 100 * time.Millisecond
)

// A Holder keeps a claim alive.
type Holder struct {
	cancel context.CancelFunc
	done   chan struct{}
}

// Hold starts heartbeats. processes is all of the job's if they are on one host, and otherwise nil.
func (s *Store) Hold(generation, epoch, slot int, job string, processes []sys.Process) *Holder {
	ctx, cancel := context.WithCancel(context.Background())
	h := &Holder{cancel: cancel, done: make(chan struct{})}
	f := file{kind: heartbeatFile, id: ID{Generation: generation, Epoch: epoch}, slot: slot}
	record := owner{job: job, processes: processes}
	go func() {
		defer close(h.done)
		ticker := time.NewTicker(heartbeatPeriod)
		defer ticker.Stop()
		for {
			record.count++
			attempt, cancel := context.WithTimeout(ctx, heartbeatLimit)
			// If it keeps failing another job may take over, and Commit then says so.
			_ = s.put(attempt, f, Bytes(record.encode()), Volatile)
			cancel()
			select {
			case <-ctx.Done():
				return
			case <-ticker.C:
			}
		}
	}()
	return h
}

// Stop ends the heartbeats. It returns promptly even if storage hangs, and may be called again.
func (h *Holder) Stop() {
	h.cancel()
	limit := time.NewTimer(stopLimit)
	defer limit.Stop()
	select {
	case <-h.done:
	case <-limit.C:
	}
}

// An owner is what a claim or a heartbeat says.
type owner struct {
	count     uint64
	job       string
	processes []sys.Process
}

func (o *owner) encode() []byte {
	b := binary.LittleEndian.AppendUint64(nil, o.count) // of a fixed size, so that a heartbeat can be written in place
	b = wire.AppendNumbers(wire.AppendText(b, o.job), len(o.processes))
	for _, p := range o.processes {
		b = wire.AppendText(wire.AppendNumbers(wire.AppendText(b, p.Space), p.PID), p.Started)
	}
	return encodeRecord(holderMagic, b)
}

func decodeOwner(b []byte) (*owner, error) {
	const countSize = 8
	body, err := decodeRecord(holderMagic, b)
	if err != nil {
		return nil, err
	}
	if len(body) < countSize {
		return nil, malformed(errFields)
	}
	r := wire.NewReader(body[countSize:])
	o := &owner{count: binary.LittleEndian.Uint64(body), job: r.Text()}
	for range r.Count() {
		if !r.More() {
			return nil, malformed(errFields)
		}
		o.processes = append(o.processes, sys.Process{Space: r.Text(), PID: r.Below(1 << 31), Started: r.Text()})
	}
	if r.Err() != nil {
		return nil, malformed(errFields)
	}
	return o, nil
}

func (s *Store) owner(ctx context.Context, f file) (*owner, error) {
	b, err := s.readRecord(ctx, f, holderMagic)
	if err != nil {
		return nil, err
	}
	o, err := decodeOwner(b)
	if err != nil {
		return nil, fmt.Errorf("%s is %w", f, err)
	}
	return o, nil
}

// gone reports that the kernel has proof of the job's end. o may be nil.
func (o *owner) gone() bool {
	if o == nil {
		return false
	}
	for _, p := range o.processes {
		if !p.Gone() {
			return false
		}
	}
	return len(o.processes) > 0
}
