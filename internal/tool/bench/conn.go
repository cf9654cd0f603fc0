package bench

import (
	"fmt"
	"io"
	"time"
)

// RunOverConn is Run for the two ends of a plain connection, as a Go program with no library would use
// it: one blocking write and one blocking read for each message, and no header.
func (b Benchmark) RunOverConn(conn io.ReadWriter, rank int, opts Options, out io.Writer) error {
	if err := b.Check(opts, 2); err != nil {
		return err
	}
	iterate, values := connStream, trial.rates
	switch b.Name {
	case "latency":
		iterate, values = connPingPong, trial.latency
	case "bandwidth", "rate":
	default:
		return fmt.Errorf("%s cannot run over a plain connection", b.Name)
	}
	opts.Alloc, opts.Goroutines = false, 1
	return b.tabulate(opts, rank, 2, out, func(t trial) ([]float64, error) {
		elapsed, err := timeConn(conn, rank, t, iterate)
		return values(t, elapsed)[:len(b.columns)-1], err
	})
}

// A connIteration is the part of rank 0 or 1 in one iteration.
type connIteration func(conn io.ReadWriter, rank int, send, recv []byte) error

func timeConn(conn io.ReadWriter, rank int, t trial, iterate connIteration) (time.Duration, error) {
	memory, err := newBuffers[byte](t, t.bytes)
	if err != nil {
		return 0, err
	}
	if err := connBarrier(conn, rank); err != nil {
		return 0, err
	}
	var start time.Time
	for i := -t.warmup; i < t.timed; i++ {
		if i == 0 {
			start = time.Now()
		}
		if err := iterate(conn, rank, memory.send, memory.recv); err != nil {
			return 0, err
		}
	}
	elapsed := time.Since(start)
	if err := connBarrier(conn, rank); err != nil || rank == 0 {
		return elapsed, err
	}
	return elapsed, memory.verify(1)
}

func connBarrier(conn io.ReadWriter, rank int) error {
	token := make([]byte, 1)
	return connPingPong(conn, rank, token, token)
}

func connPingPong(conn io.ReadWriter, rank int, send, recv []byte) error {
	return exchange(conn, rank, 1, send, recv, len(send))
}

// connStream replies with one byte, because a stream has no empty message.
func connStream(conn io.ReadWriter, rank int, send, recv []byte) error {
	return exchange(conn, rank, windowMessages, send, recv, 1)
}

// exchange moves messages from rank 0 to rank 1, and then one reply back.
func exchange(conn io.ReadWriter, rank, messages int, send, recv []byte, replyBytes int) (err error) {
	for range messages {
		if rank == 0 {
			_, err = conn.Write(send)
		} else {
			_, err = io.ReadFull(conn, recv)
		}
		if err != nil {
			return err
		}
	}
	if rank == 0 {
		_, err = io.ReadFull(conn, recv[:replyBytes])
	} else {
		_, err = conn.Write(send[:replyBytes])
	}
	return err
}
