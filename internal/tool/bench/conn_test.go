package bench

import (
	"errors"
	"io"
	"net"
	"strings"
	"testing"
	"time"
)

type countingConn struct {
	net.Conn
	writes int
}

func (c *countingConn) Write(p []byte) (int, error) {
	c.writes++
	return c.Conn.Write(p)
}

func TestRunOverConnWritesEachMessage(t *testing.T) {
	const iterations, barriers = 1 + 3, 2
	opts := Options{Sizes: SizeRange{8, 8}, Warmup: new(1), Iterations: new(3), Decimals: 6}
	for name, messages := range map[string]int{"latency": 1, "bandwidth": 64, "rate": 64} {
		b := named(t, name)
		near, far := net.Pipe()
		deadline := time.Now().Add(time.Minute)
		if err := errors.Join(near.SetDeadline(deadline), far.SetDeadline(deadline)); err != nil {
			t.Fatal(err)
		}
		other := make(chan error)
		go func() { other <- b.RunOverConn(far, 1, opts, io.Discard) }()
		var table strings.Builder
		counted := &countingConn{Conn: near}
		if err := errors.Join(b.RunOverConn(counted, 0, opts, &table), <-other); err != nil {
			t.Fatal(err)
		}
		rows, err := ParseRows(table.String())
		if err != nil || len(rows) != 1 || len(rows[0].Values) != len(b.columns)-1 {
			t.Errorf("%s printed %q: %v", name, &table, err)
		}
		if want := iterations*messages + barriers; counted.writes != want {
			t.Errorf("%s wrote %d times, want %d", name, counted.writes, want)
		}
	}
	if err := named(t, "agree").RunOverConn(nil, 0, opts, io.Discard); err == nil {
		t.Error("agree ran over a connection")
	}
}
