// Package fault holds the error classes and failure causes that every layer shares.
package fault

import (
	"errors"
	"fmt"
	"strings"
	"time"
)

// The error classes. Package ft exports and documents them.
var (
	ErrProcFailed        = errors.New("process failed")
	ErrProcFailedPending = errors.New("a possible sender failed; the receive is still posted")
	ErrRevoked           = errors.New("communicator revoked")
	ErrFenced            = errors.New("the job declared this rank failed")
	ErrAborted           = errors.New("job aborted")
	ErrClosed            = errors.New("job closed")
	ErrCanceled          = errors.New("operation canceled")
	ErrTruncated         = errors.New("message truncated")
	ErrInvalid           = errors.New("invalid argument")
	ErrNoSpare           = errors.New("too few spares")
	ErrSpawn             = errors.New("the processes could not be started")
	ErrJobDone           = errors.New("the job is over, and never needed this spare")
	ErrNoBuffer          = errors.New("no buffer space")
	ErrDevice            = errors.New("device failed")
)

// The classes of ports and their published names, which only the C library has.
var (
	ErrPort    = errors.New("bad port")
	ErrName    = errors.New("no such service is published")
	ErrService = errors.New("bad service")
)

// ErrOwnerDied is the ErrProcFailed of a lock whose exclusive holder has died.
var ErrOwnerDied = fmt.Errorf("%w while holding the lock", ErrProcFailed)

// ErrLeft is the ErrClosed of a member that goes without waiting for the others.
var ErrLeft error = left{}

// ErrParted is the ErrLeft of spawned members that have closed together, and share no communicator with the rest.
var ErrParted = fmt.Errorf("%w, with those that were spawned with it", ErrLeft)

type left struct{}

func (left) Error() string { return ErrClosed.Error() + ": this rank has left" }
func (left) Unwrap() error { return ErrClosed }

// Finished reports whether a member's end is that of the whole job: every live member has closed.
func Finished(cause error) bool { return errors.Is(cause, ErrClosed) && !errors.Is(cause, ErrLeft) }

// ErrSlow says that a member's kernel took a connection, but its process did not answer in time.
// It may be frozen or overloaded; the network is not at fault.
var ErrSlow = errors.New("connected, but no answer came")

// Invalid returns an ErrInvalid that explains itself.
func Invalid(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrInvalid, fmt.Sprintf(format, args...))
}

// Clip makes the text of a user's error fit to be sent to every rank, and to etcd.
func Clip(text string) string {
	const most = 4096
	return strings.ToValidUTF8(text[:min(len(text), most)], "?")
}

// Cause says why a member was declared failed. The values are on the wire and in etcd.
type Cause uint8

// The causes of a verdict.
const (
	Exited Cause = iota + 1
	LeaseExpired
	Unreachable
	Left
	Evicted // by an operator; the process may still run
	HeartbeatTimeout
)

// Valid reports whether c is one of the causes.
func (c Cause) Valid() bool { return c >= Exited && c <= HeartbeatTimeout }

func (c Cause) String() string {
	if !c.Valid() {
		return fmt.Sprintf("cause %d", uint8(c))
	}
	return [...]string{"exited", "lease expired", "unreachable", "left", "evicted", "heartbeat timeout"}[c-Exited]
}

// Verdict declares a member of the job failed, for good.
type Verdict struct {
	// Member numbers an incarnation within its run. The first members have their world ranks.
	Member int
	Cause  Cause
}

// Fenced is the ErrFenced of a member that has learnt of its own verdict.
type Fenced struct{ Cause Cause }

func (f Fenced) Error() string { return fmt.Sprintf("%v (%v)", ErrFenced, f.Cause) }
func (f Fenced) Unwrap() error { return ErrFenced }

// DeviceLost is the end of a member that has left because its device has failed. To its program it is a verdict too.
type DeviceLost struct{ Err error }

func (d DeviceLost) Error() string   { return fmt.Sprintf("this rank has left the job: %v", d.Err) }
func (d DeviceLost) Unwrap() []error { return []error{d.Err, Fenced{Left}} }

// Failure is a verdict as one communicator sees it.
type Failure struct {
	Rank  int
	Cause Cause
	At    time.Time
}

// Failed is an ErrProcFailed or ErrProcFailedPending that names the ranks behind it.
type Failed struct {
	Class    error
	Failures []Failure
}

func (f *Failed) Error() string {
	const listed = 8
	names := make([]string, 0, listed+1)
	for _, failure := range f.Failures[:min(listed, len(f.Failures))] {
		names = append(names, fmt.Sprintf("rank %d (%v)", failure.Rank, failure.Cause))
	}
	if more := len(f.Failures) - listed; more > 0 {
		names = append(names, fmt.Sprintf("and %d more", more))
	}
	return fmt.Sprintf("%v: %s", f.Class, strings.Join(names, ", "))
}

func (f *Failed) Unwrap() error { return f.Class }

// ProcFailed returns an ErrProcFailed for the given failures.
func ProcFailed(failures ...Failure) error {
	return &Failed{Class: ErrProcFailed, Failures: failures}
}

// Labeled is the error of a request, with the call that began it.
type Labeled struct {
	Op   string
	Rank int
	Err  error
}

func (l *Labeled) Error() string { return fmt.Sprintf("%s: at rank %d: %v", l.Op, l.Rank, l.Err) }
func (l *Labeled) Unwrap() error { return l.Err }
