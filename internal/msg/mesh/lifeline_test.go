package mesh

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/muster-ft/muster/internal/base/fault"
)

// heldLifeline waits for member 0's.
func (h *host) heldLifeline(t *testing.T) *net.TCPConn {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		h.lifelines.mu.Lock()
		conn := h.lifelines.held[0]
		h.lifelines.mu.Unlock()
		if conn != nil {
			return conn.(*net.TCPConn)
		}
	}
	t.Fatal("no lifeline came")
	return nil
}

func TestOnlyACloseInGoodOrderWithNoFarewellIsALastWord(t *testing.T) {
	for name, c := range map[string]struct {
		end  func(h *host, conn *net.TCPConn) error
		want error // nil for a last word
	}{
		"as by the kernel":  {func(_ *host, conn *net.TCPConn) error { return conn.CloseWrite() }, nil},
		"a reset":           {func(_ *host, conn *net.TCPConn) error { return errors.Join(conn.SetLinger(0), conn.Close()) }, syscall.ECONNRESET},
		"the mesh closes":   {func(h *host, _ *net.TCPConn) error { return h.Close() }, errLetGo},
		"the job ends":      {func(h *host, _ *net.TCPConn) error { h.ReleaseLifelines(); return nil }, errLetGo},
		"the watcher fails": {func(h *host, _ *net.TCPConn) error { h.Forget(0); return nil }, errLetGo},
	} {
		t.Run(name, func(t *testing.T) {
			watcher, watched := meet(t, Credentials{Member: 1}, 0)
			ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
			defer cancel()
			ended := make(chan error, 1)
			go func() { ended <- watcher.Watch(ctx, Credentials{}, 1, watched.Card()) }()
			check(t, c.end(watched, watched.heldLifeline(t)))
			err := <-ended
			if _, heard := errors.AsType[fault.LastWord](err); heard != (c.want == nil) || !heard && !errors.Is(err, c.want) {
				t.Errorf("got %v, want %v", err, c.want)
			}
		})
	}
}

func TestARefusedLifelineIsNoLastWord(t *testing.T) {
	for name, c := range map[string]struct {
		watched  Credentials
		verdict  fault.Cause
		released bool
	}{
		"another job":      {watched: Credentials{Member: 1, Run: [16]byte{1}}},
		"a wrong secret":   {watched: Credentials{Member: 1, Secret: [32]byte{1}}},
		"a failed watcher": {watched: Credentials{Member: 1}, verdict: fault.Unreachable},
		"after the job":    {watched: Credentials{Member: 1}, released: true},
	} {
		watcher, watched := meet(t, c.watched, c.verdict)
		if c.released {
			watched.ReleaseLifelines()
		}
		ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
		err := watcher.Watch(ctx, Credentials{}, 1, watched.Card())
		if _, heard := errors.AsType[fault.LastWord](err); heard || err == nil || ctx.Err() != nil {
			t.Errorf("%s: got %v", name, err)
		}
		cancel()
	}
}

// A proxy that ends closes its connections just as the member's kernel would.
func TestNoLifelineGoesThroughAProxy(t *testing.T) {
	watcher, _ := meet(t, Credentials{Member: 1}, 0)
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	routes := watcher.Routes(1)
	far, err := routes[len(routes)-1].Addresses[0](ctx)
	check(t, err)
	proxy, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer func() { _ = proxy.Close() }()
	dialed, err := net.Dial("tcp", proxy.Addr().String())
	check(t, err)
	near, err := proxy.Accept()
	check(t, err)
	var copies sync.WaitGroup
	defer copies.Wait()
	for from, to := range map[net.Conn]net.Conn{near: far, far: near} {
		copies.Go(func() {
			_, _ = io.Copy(to, from)
			hangUp(to)
		})
	}
	through := func(context.Context) (net.Conn, error) { return dialed, nil }
	if err := watch(ctx, Credentials{}, 1, []func(context.Context) (net.Conn, error){through}); err != nil {
		t.Errorf("got %v", err)
	}
}
