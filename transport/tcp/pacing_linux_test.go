package tcp

import (
	"bytes"
	"context"
	"math/rand/v2"
	"net"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func congestionControl(t *testing.T, conn net.Conn) string {
	fd, err := duplicate(conn)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = unix.Close(fd) }()
	name, err := unix.GetsockoptString(fd, unix.IPPROTO_TCP, unix.TCP_CONGESTION)
	if err != nil {
		t.Fatal(err)
	}
	return name
}

// Open would be too late: a socket that began under BBR stays paced.
func TestALoopbackConnectionBeginsUnderReno(t *testing.T) {
	tcp, err := New(Config{Interfaces: []string{"127.0.0.1"}})
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = tcp.Close() }()
	accepted := make(chan net.Conn, 1)
	if err := tcp.Listen(false, func(conn net.Conn) { accepted <- conn }); err != nil {
		t.Fatal(err)
	}
	routes, err := tcp.Routes(tcp.Card(), true)
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	dialed, err := routes[0].Addresses[0](ctx)
	if err != nil {
		t.Fatal(err)
	}
	for _, conn := range []net.Conn{dialed, <-accepted} {
		if name := congestionControl(t, conn); name != "reno" {
			t.Errorf("the end at %v uses %s", conn.LocalAddr(), name)
		}
		_ = conn.Close()
	}
}

// A socket that keeps the boundaries of writes shows their lengths.
func TestAPacedSocketGetsEveryByteInShortWrites(t *testing.T) {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _, _ = unix.Close(fds[0]), unix.Close(fds[1]) }()
	data, space := make([]byte, 5*pacedWrite+7), make([]byte, 2*pacedWrite)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data) // never fails
	for _, waiting := range []int{0, 20, pacedWrite, pacedWrite + 1} {
		l := &link{fd: fds[0], out: bytes.Clone(data[:waiting]), held: data[waiting:]}
		var got []byte
		for len(got) < len(data) {
			l.Flush()
			n, _, err := unix.Recvfrom(fds[1], space, unix.MSG_DONTWAIT)
			if err != nil || n > pacedWrite {
				t.Fatalf("after %d bytes a write has %d: %v", len(got), n, err)
			}
			got = append(got, space[:n]...)
		}
		if !bytes.Equal(got, data) || !l.Flush() {
			t.Errorf("with %d bytes waiting, the stream is wrong or unfinished", waiting)
		}
	}
}
