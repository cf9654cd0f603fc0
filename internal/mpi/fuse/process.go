package fuse

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"syscall"

	"github.com/muster-ft/muster/internal/base/wire"
	"github.com/muster-ft/muster/internal/mpi/agree"
	"github.com/muster-ft/muster/internal/mpi/service"
)

// A Tally says how far a process has got.
type Tally struct {
	// Sent is the number of its messages before it began to close.
	Sent int64
	// Last is the agreement to which the last of them belonged, or zero.
	Last Agreement
	// Joined is false in a spare that still waits.
	Joined, Closing, Killed bool
}

// An Agreement has the same name in every run of a job.
type Agreement struct {
	Context, Instance uint64
	Valid             bool
}

// IsLate reports that a process had played its part, as a run without faults shows that. It had sent all its messages,
// or one of its last agreement, which the others can then finish without it.
func (t Tally) IsLate(whole Tally) bool {
	return whole.Joined && (t.Sent >= whole.Sent || t.Last.Valid && t.Last == whole.Last)
}

// ReadTallies returns those in a directory, by the numbers of their processes.
func ReadTallies(dir string) (map[int]Tally, error) {
	files, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	tallies := map[int]Tally{}
	for _, file := range files {
		number, err := strconv.Atoi(file.Name())
		if err != nil {
			return nil, fmt.Errorf("%s holds a file that is no tally: %w", dir, err)
		}
		data, err := os.ReadFile(filepath.Join(dir, file.Name()))
		if err != nil {
			return nil, err
		}
		var t Tally
		_ = binary.Read(bytes.NewReader(data), binary.LittleEndian, &t) // the file is empty until there is news
		tallies[number] = t
	}
	return tallies, nil
}

// Process is the Fuse of a real process, which it ends with SIGKILL. A nil one does nothing.
type Process struct {
	tally     Tally
	killAfter int64
	file      *os.File // may be nil
}

// NewProcess makes a fuse that blows after so many messages, unless that is negative. With a directory, it keeps
// its tally there.
func NewProcess(number, killAfter int, dir string) (p *Process, err error) {
	p = &Process{killAfter: int64(killAfter)}
	if dir != "" {
		p.file, err = os.Create(filepath.Join(dir, strconv.Itoa(number)))
	}
	return p, err
}

// record writes at every change, since the process may end at any time.
func (p *Process) record() {
	if p.file != nil {
		data, _ := binary.Append(nil, binary.LittleEndian, &p.tally) // it has a fixed size
		_, _ = p.file.WriteAt(data, 0)                               // a stale tally shows as a kill that was not reached, or a lost rank
	}
}

// Joined is called as the process leaves Init, which is where it has sent no message.
func (p *Process) Joined() {
	if p == nil {
		return
	}
	p.tally.Joined = true
	p.record()
	if p.killAfter == 0 {
		p.Blow()
	}
}

// Closing disarms the fuse. From here on the program has no say in what becomes of a death.
func (p *Process) Closing() {
	if p != nil {
		p.tally.Closing = true
		p.record()
	}
}

// Sent implements Fuse.
func (p *Process) Sent(head, payload []byte) bool {
	if !p.tally.Joined || p.tally.Closing {
		return false
	}
	agreement, steady := classify(head, payload)
	if !steady {
		return false
	}
	p.tally.Sent, p.tally.Last = p.tally.Sent+1, agreement
	p.record()
	return p.tally.Sent == p.killAfter
}

// classify gives a message's agreement. One that is not steady races with the others, and would shift their numbers
// from run to run.
func classify(head, payload []byte) (_ Agreement, steady bool) {
	if wire.Kind(head[0]) != wire.KindService {
		return Agreement{}, true
	}
	if kind := head[1]; kind != service.Agree {
		return Agreement{}, kind != service.Flush && kind != service.Flushed && kind != service.Retire
	}
	const anySize = math.MaxInt32 - 1
	var m agree.Message
	notice, err := service.ReadNotice(service.Agree, payload, anySize)
	if err != nil || m.Decode(notice.Body, anySize) != nil {
		return Agreement{}, true // a fragment of a long one
	}
	return Agreement{Context: notice.Context, Instance: m.Instance(), Valid: true}, !m.IsPull()
}

// Blow implements Fuse. It does not return.
func (p *Process) Blow() {
	p.tally.Killed = true
	p.record()
	err := syscall.Kill(os.Getpid(), syscall.SIGKILL)
	panic(fmt.Sprint("SIGKILL has not ended this process: ", err))
}

// Blown implements Fuse.
func (*Process) Blown() bool { return false }

// Linked implements Fuse.
func (*Process) Linked() {}
