package accel_test

import (
	"errors"
	"math/rand/v2"
	"os"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/muster-ft/muster/internal/host/accel"
	"github.com/muster-ft/muster/internal/testing/fakedevice"
)

const deadline = 20 * time.Second

var errInjected = errors.New("injected")

// rig is a device on the fake driver, whose Close panics if memory or an event has leaked.
type rig struct {
	*testing.T
	*accel.Device
	fake   *fakedevice.Driver
	random *rand.ChaCha8
}

func newRig(t *testing.T, cfg accel.Config) *rig {
	return rigOn(t, fakedevice.Open(accel.Seed(t)), cfg)
}

func rigOn(t *testing.T, fake *fakedevice.Driver, cfg accel.Config) *rig {
	r := &rig{t, accel.Open(fake, cfg), fake, rand.NewChaCha8([32]byte{})}
	idle := r.PiecesInUse()
	t.Cleanup(func() {
		if t.Failed() {
			return
		}
		if n := r.PiecesInUse() - idle; n != 0 {
			t.Errorf("%d pieces are in use", n)
		}
		r.must(r.Close())
	})
	return r
}

func descriptors() int {
	entries, _ := os.ReadDir("/dev/fd") // an error makes the counts differ
	return len(entries)
}

// TestMain fails if the tests together leave a goroutine or a descriptor.
func TestMain(m *testing.M) {
	// The runtime opens its own poller at the first timer, and keeps it.
	time.Sleep(time.Microsecond)
	goleak.VerifyTestMain(counted{m})
}

type counted struct{ *testing.M }

func (c counted) Run() int {
	before := descriptors()
	code := c.M.Run()
	if leaked := descriptors() - before; code == 0 && leaked != 0 {
		println("leaked descriptors:", leaked)
		return 1
	}
	return code
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) want(err, class error) {
	r.Helper()
	if !errors.Is(err, class) {
		r.Fatalf("got error %v, want %v", err, class)
	}
}

func (r *rig) eventually(what string, holds func() bool) {
	r.Helper()
	for start := time.Now(); !holds(); time.Sleep(100 * time.Microsecond) {
		if time.Since(start) > deadline {
			r.Fatalf("timed out waiting for %s", what)
		}
	}
}

func (r *rig) await(result <-chan error) error {
	r.Helper()
	r.eventually("a result", func() bool { return len(result) > 0 })
	return <-result
}

// aside runs a call on another goroutine.
func aside(call func() error) <-chan error {
	result := make(chan error, 1)
	go func() { result <- call() }()
	return result
}

func (r *rig) copy(to, from accel.Extent) <-chan error {
	result := make(chan error, 1)
	r.Copy(to, from, func(err error) { result <- err })
	return result
}

func (r *rig) alloc(size int) accel.Extent {
	r.Helper()
	x, err := r.Alloc(size)
	r.must(err)
	return x
}

func (r *rig) begin(x accel.Extent) accel.Extent {
	r.Helper()
	x, err := x.Begin()
	r.must(err)
	return x
}

// fill writes new bytes to an extent, and returns them.
func (r *rig) fill(x accel.Extent) []byte {
	r.Helper()
	data := make([]byte, x.Size())
	_, _ = r.random.Read(data) // it cannot fail
	r.must(x.Write(r.Context(), data))
	return data
}

func (r *rig) holds(x accel.Extent, want []byte) {
	r.Helper()
	got := make([]byte, x.Size())
	if r.must(x.Read(r.Context(), got)); string(got) != string(want) {
		r.Fatalf("an extent of %d bytes holds other data", len(got))
	}
}

// block queues a fill of x's allocation on a stream.
func (r *rig) block(s accel.Stream, x accel.Extent, value byte) (release func()) {
	release, err := r.fake.Block(s, x.Place().Allocation, value)
	r.must(err)
	return release
}
