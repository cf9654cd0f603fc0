package conformance

import (
	"errors"
	"fmt"
	"math"
	"net"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/muster-ft/muster/internal/testing/memlink"
	"github.com/muster-ft/muster/transport"
)

func TestASoundTransportPasses(t *testing.T) {
	Subject{Open: func() (transport.Transport, error) { return memlink.New("example.memory"), nil }, Has: Lends}.Run(t)
}

func TestALinkMayLendOnlyForReading(t *testing.T) {
	Subject{Has: Lends, Open: func() (transport.Transport, error) {
		return flawedTransport{memlink.New("example.memory"), t, "takes no puts"}, nil
	}}.Run(t)
}

// flawed is a sound link with the one flaw that it is named after.
type flawed struct {
	transport.Link
	transport.Direct
	transport.Lender
	transport.Sink
	flaw string
	held []frame
	lent []byte // a chunk in the caller's memory
}

func (l *flawed) Traits() transport.Traits {
	traits := l.Link.Traits()
	if traits.Lender = l; l.flaw == "has no lender" {
		traits.Lender = nil
	}
	if l.flaw == "has no bandwidth" {
		traits.Cost.Copy.Bandwidth = math.NaN()
	}
	return traits
}

func (l *flawed) Expose(buffer []byte, writable bool) (transport.Region, bool) {
	region, ok := l.Direct.Expose(buffer, writable)
	return region, ok && (!writable || l.flaw != "takes no puts")
}

type deafWatcher struct{ transport.Watcher }

func (deafWatcher) Watch(int, transport.Interest, func()) error { return nil }

type clingingWatcher struct{ transport.Watcher }

func (clingingWatcher) Unwatch(int) {}

func (l *flawed) Start(watcher transport.Watcher, sink transport.Sink) error {
	switch l.Sink = sink; l.flaw {
	case "wakes nobody":
		watcher = deafWatcher{watcher}
	case "stays watched":
		watcher = clingingWatcher{watcher}
	}
	return l.Link.Start(watcher, l)
}

func (l *flawed) Send(head, payload []byte) bool {
	switch l.flaw {
	case "keeps the caller's frame":
		l.held = append(l.held, frame{head, payload})
		return true
	case "drops when full":
		l.Link.Send(head, payload)
		return true
	case "calls the sink from Send":
		l.Sink.Ready()
	}
	return l.Link.Send(head, payload)
}

func (l *flawed) SendChunk(id uint64, offset int, data []byte) int {
	switch {
	case l.flaw == "loses offsets":
		offset = 0
	case l.flaw == "ignores Release" && l.lent != nil:
		return 0
	case l.flaw == "ignores Release":
		l.lent = data[:100]
		return len(l.lent)
	}
	return l.Link.SendChunk(id, offset, data)
}

func (l *flawed) Flush() bool {
	for len(l.held) > 0 && l.Link.Send(l.held[0].head, l.held[0].payload) {
		l.held = l.held[1:]
	}
	if l.lent != nil {
		l.Link.SendChunk(9, 0, l.lent)
		l.lent = nil
	}
	return l.Link.Flush()
}

func (l *flawed) Poll() bool { return l.Link.Poll() || l.flaw == "is always busy" }

func (l *flawed) Close(farewell transport.Farewell) {
	if l.flaw == "drops the farewell" {
		farewell = 0
	}
	l.Link.Close(farewell)
}

func (l *flawed) Ready() {
	switch l.flaw {
	case "wakes only once":
		l.flaw = "has woken"
	case "has woken":
		return
	}
	l.Sink.Ready()
}

func (l *flawed) Broken(err error) {
	switch l.flaw {
	case "breaks twice":
		l.Sink.Broken(err)
	case "takes a close for a death":
		err = errors.Join(err, transport.ErrPeerGone)
	}
	l.Sink.Broken(err)
}

type endlessLoan struct{}

func (endlessLoan) End() {}

func (l *flawed) Lend(buffer []byte, writable bool, region transport.Region) (transport.Region, transport.Loan) {
	switch l.flaw {
	case "lends for writing":
		writable = true
	case "lends too much":
		buffer = buffer[:cap(buffer)]
	case "drops other keys":
		region = transport.Region{}
	}
	region, loan := l.Lender.Lend(buffer, writable, region)
	if l.flaw == "lends for ever" {
		loan = endlessLoan{}
	}
	return region, loan
}

func (l *flawed) Seal(farewell transport.Farewell) bool {
	return l.flaw == "ignores Seal" || l.Direct.Seal(farewell)
}

type flawedTransport struct {
	transport.Transport
	test *testing.T
	flaw string
}

func (t flawedTransport) Open(conn net.Conn, dialed bool) (transport.Link, error) {
	link, err := t.Transport.Open(conn, dialed)
	return &flawed{Link: link, Direct: link.(transport.Direct), Lender: link.Traits().Lender, flaw: t.flaw}, err
}

func (t flawedTransport) Rail(conn net.Conn) string {
	if t.flaw == "misnames its rail" {
		return "other"
	}
	return t.Transport.Rail(conn)
}

func (t flawedTransport) Close() error {
	if t.flaw == "goes on listening" {
		t.test.Cleanup(func() { _ = t.Transport.Close() }) // which cannot fail
		return nil
	}
	return t.Transport.Close()
}

// recorder notes a check's failures instead of reporting them.
type recorder struct {
	testing.TB
	failures string
	cleanups []func()
}

func (r *recorder) Errorf(format string, args ...any) {
	r.failures += fmt.Sprintf(format+"\n", args...)
}
func (r *recorder) Fatalf(format string, args ...any) { r.Errorf(format, args...); runtime.Goexit() }
func (r *recorder) Cleanup(f func())                  { r.cleanups = append(r.cleanups, f) }

func failuresOf(t *testing.T, flaw, name string) string {
	s := Subject{
		Open: func() (transport.Transport, error) {
			return flawedTransport{memlink.New("example.memory"), t, flaw}, nil
		},
		patience: time.Nanosecond, // nothing but the rounds moves this link, and their least number is enough
	}
	checks := s.checks()
	c := checks[slices.IndexFunc(checks, func(c check) bool { return c.name == name })]
	r, done := &recorder{TB: t}, make(chan struct{})
	go func() {
		defer close(done)
		defer func() {
			for _, cleanup := range slices.Backward(r.cleanups) {
				cleanup()
			}
		}()
		c.run(s.connect(r))
	}()
	<-done
	return r.failures
}

func TestFlawsAreFound(t *testing.T) {
	for _, c := range []struct{ flaw, check, failure string }{
		{"misnames its rail", "CardsAndRailsAreNamed", "none of the peer's routes"},
		{"goes on listening", "ListeningWidensAndEnds", "can still be dialed"},
		{"has no lender", "TraitsAreComplete", "go together"},
		{"has no bandwidth", "TraitsAreComplete", "Bandwidth is NaN"},
		{"keeps the caller's frame", "FramesArriveWholeAndInOrder", "differs from what was sent"},
		{"loses offsets", "ChunksLandAtTheirOffsetsBetweenFrames", "differ from what was sent"},
		{"ignores Release", "ReleasedDataMayBeOverwritten", "before Release"},
		{"calls the sink from Send", "TheSinkMaySend", "neither Poll nor"},
		{"is always busy", "AnIdleLinkIsQuiet", "waiting for silence"},
		{"drops when full", "ReadyFollowsARefusal", "that nobody read"},
		{"wakes nobody", "ReadyFollowsARefusal", "waiting for Ready"},
		{"wakes nobody", "ArrivalWakesASleeper", "waiting for Ready"},
		{"wakes only once", "ASleeperGetsAWholeBacklog", "waiting for a backlog"},
		{"drops the farewell", "AFarewellComesAfterTheFrames", "Close(33) arrived as"},
		{"takes a close for a death", "CloseComesAfterTheFrames", "process has ended"},
		{"breaks twice", "CloseComesAfterTheFrames", "Sink.Broken after Sink.Broken"},
		{"stays watched", "CloseComesAfterTheFrames", "still watches"},
		{"drops other keys", "HeapLoansAreReadAndWritten", "another transport's key"},
		{"lends too much", "HeapLoansDenyAPutPastTheEnd", "does not allow"},
		{"lends for writing", "HeapLoansDenyAPutIfReadOnly", "does not allow"},
		{"lends for ever", "HeapLoansDenyAGetOnceEnded", "does not allow"},
		{"ignores Seal", "HeapLoansDenyAGetOnceSealed", "does not allow"},
		{"ignores Seal", "HeapLoansDenyAPutOnceSealed", "does not allow"},
	} {
		if got := failuresOf(t, c.flaw, c.check); !strings.Contains(got, c.failure) {
			t.Errorf("for a link that %s, %s reports %q", c.flaw, c.check, got)
		}
		if got := failuresOf(t, "", c.check); got != "" {
			t.Errorf("for a link with no flaw, %s reports %q", c.check, got)
		}
	}
}
