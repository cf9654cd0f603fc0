package resilient

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/base/wire"
	"github.com/muster-ft/muster/internal/checkpoint/storage"
	"github.com/muster-ft/muster/internal/mpi/bridge"
)

// A note is an error as an agreement carries it: its severity, its rank, its class and its text. The
// least note wins, so the most severe comes first, and then the lowest rank.
const (
	fatal = iota
	regrouping
	recoverable

	noteHead = 6
)

// classes are what errors.Is still finds at another rank. A fatal error never becomes a recoverable one there.
var classes = []error{nil, ErrDataLost, ErrTooFewRanks, ft.ErrInvalid, ft.ErrTruncated, ft.ErrRevoked, ft.ErrProcFailed,
	storage.ErrDamaged, storage.ErrSuperseded}

func noteOf(rank int, err error) string {
	if ft.Recoverable(err) && !errors.Is(err, ErrDataLost) {
		return writeNote(recoverable, rank, err)
	}
	return writeNote(fatal, rank, err)
}

func writeNote(severity byte, rank int, err error) string {
	class := slices.IndexFunc(classes, func(class error) bool {
		return errors.Is(err, class) && ft.Recoverable(class) == (severity != fatal)
	})
	head := append(binary.BigEndian.AppendUint32([]byte{severity}, uint32(rank)), byte(max(class, 0)))
	return string(head) + fault.Clip(bridge.Quote(rank, err))
}

func isFatal(note string) bool { return note != "" && note[0] == fatal }

func isRegrouping(note string) bool { return note != "" && note[0] == regrouping }

// remoteError is what a note says.
type remoteError struct {
	rank  uint32
	text  string
	class error
}

func (e *remoteError) Error() string { return fmt.Sprintf("rank %d: %s", e.rank, e.text) }
func (e *remoteError) Unwrap() error { return e.class }

func errorOf(note string) error {
	if len(note) < noteHead || int(note[noteHead-1]) >= len(classes) {
		return errors.New("a rank reported an error that cannot be read")
	}
	return &remoteError{rank: binary.BigEndian.Uint32([]byte(note[1:5])), text: note[noteHead:], class: classes[note[noteHead-1]]}
}

// noteOfLosses makes the longest list the least note. A replacement has missed the start of the list.
func noteOfLosses(ranks []int) string {
	if len(ranks) == 0 {
		return ""
	}
	return string(wire.AppendInts(binary.BigEndian.AppendUint32(nil, ^uint32(len(ranks))), ranks))
}

func lossesOf(note string) []int {
	in := wire.NewReader([]byte(note[min(4, len(note)):]))
	return in.Ints()
}
