package ft

import (
	"errors"
	"fmt"
	"strings"

	"github.com/muster-ft/muster/internal/base/fault"
)

// The classes of error, for [errors.Is]. The first three are ULFM's.
var (
	// ErrProcFailed says that a rank which the operation needed has failed.
	ErrProcFailed = fault.ErrProcFailed
	// ErrProcFailedPending says that a possible sender of an unmatched wildcard receive has failed.
	// The request is still active.
	ErrProcFailedPending = fault.ErrProcFailedPending
	// ErrRevoked says that some rank has revoked the communicator.
	ErrRevoked = fault.ErrRevoked

	// ErrOwnerDied says that a rank died with a window's exclusive lock, so that the memory which the
	// lock guards may be half written. It is also an [ErrProcFailed].
	ErrOwnerDied = fault.ErrOwnerDied
	// ErrFenced says that the job has declared this rank failed. It should exit.
	ErrFenced = fault.ErrFenced
	// ErrAborted follows [Job.Abort] at any rank, or the loss of the job's record in etcd.
	ErrAborted = fault.ErrAborted
	// ErrClosed follows [Job.Close] or [Job.Leave] at this rank.
	ErrClosed = fault.ErrClosed
	// ErrCanceled is the result of a request that [Request.Cancel] stopped.
	ErrCanceled = fault.ErrCanceled

	// ErrNoSpare says that [Comm.Replace] found fewer spares than failed ranks.
	ErrNoSpare = fault.ErrNoSpare
	// ErrSpawn says that [Comm.Spawn] could not start its processes.
	ErrSpawn = fault.ErrSpawn
	// ErrJobDone is what [Init] returns in a spare that was never needed, or that [WithDismissal] has let go.
	ErrJobDone = fault.ErrJobDone

	// ErrTruncated says that a message was longer than the buffer, which holds its start.
	ErrTruncated = fault.ErrTruncated
	// ErrInvalid reports a bad argument or setting.
	ErrInvalid = fault.ErrInvalid
	// ErrNoBuffer says that [Comm.Bsend] has spent its budget.
	ErrNoBuffer = fault.ErrNoBuffer
)

// Error is the type of the errors that this package returns.
type Error struct {
	// Op names the call. For a request it is the one that began it.
	Op string
	// Failed lists the failed ranks that stopped it, as the communicator numbers them.
	Failed []int
	Err    error

	where string
}

func (e *Error) Error() string { return e.head() + e.quote(e.Err) }

func (e *Error) head() string { return "muster: " + e.Op + e.where + ": " }

// quote gives the text of a cause, in which the library's own errors repeat nothing that e has said.
func (e *Error) quote(cause error) string {
	text := fmt.Sprint(cause)
	for _, inner := range outermost(cause) {
		short := inner.Op + inner.where + ": "
		switch {
		case inner.where != e.where:
		case inner.Op == e.Op:
			short = ""
		default:
			short = inner.Op + ": "
		}
		text = strings.Replace(text, inner.head(), short, 1)
	}
	return text
}

// outermost finds the errors of this package in err's tree that no other one wraps.
func outermost(err error) (found []*Error) {
	switch err := err.(type) { //nolint:errorlint // this is the walk itself
	case *Error:
		if err != nil {
			found = append(found, err)
		}
	case interface{ Unwrap() error }:
		found = outermost(err.Unwrap())
	case interface{ Unwrap() []error }:
		for _, cause := range err.Unwrap() {
			found = append(found, outermost(cause)...)
		}
	}
	return found
}

// quoteAt gives the text of an error that other ranks will report as this rank's.
func quoteAt(rank int, err error) string { return (&Error{where: at(rank)}).quote(err) }

func at(rank int) string {
	if rank == noRank {
		return ""
	}
	return fmt.Sprint(" at rank ", rank)
}

// Unwrap returns the cause.
func (e *Error) Unwrap() error { return e.Err }

// Recoverable reports whether err is [ErrProcFailed], [ErrProcFailedPending] or [ErrRevoked].
func Recoverable(err error) bool {
	return errors.Is(err, ErrProcFailed) || errors.Is(err, ErrProcFailedPending) || errors.Is(err, ErrRevoked)
}

var (
	errNilContext = fault.Invalid("the context is nil")
	errNilComm    = fault.Invalid("the communicator is nil")
	errNilJob     = fault.Invalid("the job is nil")
)

const noRank = -1

// wrap makes an *Error of a cause that may be nil. It is small enough to be inlined.
func wrap(op string, rank int, err error) error {
	if err == nil {
		return nil
	}
	return newError(op, rank, err)
}

func newError(op string, rank int, err error) error {
	if labeled, ok := errors.AsType[*fault.Labeled](err); ok {
		op, rank, err = labeled.Op, labeled.Rank, labeled.Err
	}
	e := &Error{Op: op, Err: err, where: at(rank)}
	if failed, ok := errors.AsType[*fault.Failed](err); ok {
		for _, f := range failed.Failures {
			e.Failed = append(e.Failed, f.Rank)
		}
	}
	return e
}
