package guard

import (
	"cmp"
	"context"
	"net"
	"os"
	"os/exec"
	"reflect"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/muster-ft/muster/transport"
)

// opener is a transport that opens one link.
type opener struct {
	transport.Transport
	link transport.Link
}

func (o opener) Open(net.Conn, bool) (transport.Link, error) { return o.link, nil }

// Routes gives a nil function to dial with.
func (opener) Routes([]byte, bool) ([]transport.Route, error) {
	return []transport.Route{{Addresses: make([]func(context.Context) (net.Conn, error), 1)}}, nil
}

func open(t *testing.T, inner transport.Link) transport.Link {
	l, err := Transport(opener{link: inner}).Open(nil, false)
	if err != nil {
		t.Fatal(err)
	}
	return l
}

// The methods of these all panic, as the interfaces in them are nil.
type (
	plainLink struct{ transport.Link }
	fullLink  struct {
		transport.Link
		transport.Parker
		transport.Direct
	}
	nilTransport struct{ transport.Transport }
	nilLender    struct{ transport.Lender }
	nilLoan      struct{ transport.Loan }
)

// soundLink hands out a lender and a callback. Its other methods go wrong without a panic.
type soundLink struct {
	transport.Link
	lender transport.Lender
}

func (l soundLink) Traits() transport.Traits { return transport.Traits{Lender: l.lender} }

func (soundLink) Start(w transport.Watcher, sink transport.Sink) error {
	return w.Watch(0, transport.Readable, func() { sink.Ready() })
}

func (soundLink) Poll() bool {
	runtime.Goexit()
	return false
}

func (soundLink) SendChunk(_ uint64, count int, _ []byte) int { return count }

type soundLender struct {
	transport.Lender
	loan transport.Loan
}

func (l soundLender) Lend([]byte, bool, transport.Region) (transport.Region, transport.Loan) {
	return transport.Region{}, l.loan
}

// recorder keeps the callback of the last Watch.
type recorder struct {
	transport.Watcher
	ready func()
}

func (r *recorder) Watch(_ int, _ transport.Interest, ready func()) error {
	r.ready = ready
	return nil
}

// addMethods adds a call with zero arguments for each method of I, so that no new method goes unguarded.
func addMethods[I any](calls map[string]func(), of I) {
	for method := range reflect.TypeFor[I]().Methods() {
		var args []reflect.Value
		for in := range method.Type.Ins() {
			args = append(args, reflect.Zero(in))
		}
		calls[reflect.TypeFor[I]().Name()+"."+method.Name] = func() { reflect.ValueOf(of).MethodByName(method.Name).Call(args) }
	}
}

func TestEveryPanicEndsTheProcess(t *testing.T) {
	var watcher recorder
	full, sound := open(t, fullLink{}), open(t, soundLink{lender: soundLender{loan: nilLoan{}}})
	if err := sound.Start(&watcher, nil); err != nil {
		t.Fatal(err)
	}
	_, lent := sound.Traits().Lender.Lend(nil, false, transport.Region{})
	routes, _ := Transport(opener{}).Routes(nil, false)
	calls := map[string]func(){"callback": watcher.ready, "dial": func() { _, _ = routes[0].Addresses[0](t.Context()) }}
	addMethods(calls, Transport(nilTransport{}))
	addMethods(calls, full)
	addMethods(calls, full.(transport.Parker))
	addMethods(calls, full.(transport.Direct))
	addMethods(calls, open(t, soundLink{lender: nilLender{}}).Traits().Lender)
	addMethods(calls, lent)
	causes := map[string]string{}
	for cause, f := range map[string]func(){
		"runtime.Goexit was called":                     func() { sound.Poll() },
		"SendChunk returned 1 for a buffer of 0 bytes":  func() { sound.SendChunk(0, 1, nil) },
		"SendChunk returned -1 for a buffer of 0 bytes": func() { sound.SendChunk(0, -1, nil) },
	} {
		calls[cause], causes[cause] = f, cause
	}

	const variable = "TEST_PANIC_IN"
	if name := os.Getenv(variable); name != "" {
		defer os.Exit(0)
		calls[name]()
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for name := range calls {
		child := exec.CommandContext(ctx, os.Args[0], "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), variable+"="+name)
		output, err := child.CombinedOutput()
		want := cmp.Or(causes[name], "nil pointer dereference") + " [in a custom transport]"
		if text := string(output); err == nil || !strings.Contains(text, want) || !strings.Contains(text, t.Name()) {
			t.Errorf("after a panic in %s, the process ended with %v:\n%s", name, err, output)
		}
	}
}

func TestAGuardedLinkHasTheSameAbilities(t *testing.T) {
	abilities := func(l transport.Link) (has [2]bool) {
		_, has[0] = l.(transport.Parker)
		_, has[1] = l.(transport.Direct)
		return has
	}
	type parking struct {
		transport.Link
		transport.Parker
	}
	type reaching struct {
		transport.Link
		transport.Direct
	}
	for _, inner := range []transport.Link{plainLink{}, parking{}, reaching{}, fullLink{}} {
		if got, want := abilities(open(t, inner)), abilities(inner); got != want {
			t.Errorf("%T is a Parker and Direct: %v, want %v", inner, got, want)
		}
	}
	if l := open(t, nil); l != nil {
		t.Errorf("no link became %#v", l)
	}
	if lender := open(t, soundLink{}).Traits().Lender; lender != nil {
		t.Errorf("no lender became %#v", lender)
	}
	if _, lent := open(t, soundLink{lender: soundLender{}}).Traits().Lender.Lend(nil, false, transport.Region{}); lent != nil {
		t.Errorf("no loan became %#v", lent)
	}
}
