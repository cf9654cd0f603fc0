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
	streams, values := true, trial.rates
	switch b.Name {
	case "latency":
		streams, values = false, trial.latency
	case "bandwidth", "rate":
	default:
		return fmt.Errorf("%s cannot run over a plain connection", b.Name)
	}
	opts.Alloc, opts.Goroutines = false, 1
	return b.tabulate(opts, rank, 2, out, func(t trial) ([]float64, error) {
		elapsed, err := timeConn(conn, rank, t, streams)
		return values(t, elapsed)[:len(b.columns)-1], err
	})
}

func timeConn(conn io.ReadWriter, rank int, t trial, streams bool) (time.Duration, error) {
	messages, buffers, replyBytes := 1, 1, t.bytes
	if streams {
		// A connection has no empty message to reply with.
		messages, buffers = t.window()
		replyBytes = 1
	}
	memory, err := newBuffers[byte](t, buffers*t.bytes)
	if err != nil {
		return 0, err
	}
	if err := connBarrier(conn, rank); err != nil {
		return 0, err
	}
	lines := linesOf[byte](t)
	var start time.Time
	for left := t.warmup + t.timed; left > 0 && err == nil; left-- {
		if left == t.timed {
			start = time.Now()
		}
		for i := 0; i < messages && err == nil; i++ {
			err = pass(conn, rank == 0, lines, t.block(memory.send, i%buffers), t.block(memory.recv, i%buffers), stamp(left))
		}
		if err == nil {
			err = pass(conn, rank == 1, lines, memory.send[:replyBytes], memory.recv[:replyBytes], stamp(left))
		}
	}
	elapsed := time.Since(start)
	if err == nil {
		err = connBarrier(conn, rank)
	}
	if err != nil || rank == 0 {
		return elapsed, err
	}
	return elapsed, memory.verify(1)
}

func connBarrier(conn io.ReadWriter, rank int) error {
	token := make([]byte, 1)
	if err := pass(conn, rank == 0, lines[byte]{}, token, token, 0); err != nil {
		return err
	}
	return pass(conn, rank == 1, lines[byte]{}, token, token, 0)
}

// pass is either end's part in one message.
func pass(conn io.ReadWriter, sends bool, l lines[byte], send, recv []byte, stamp byte) error {
	if sends {
		l.write(send, stamp)
		_, err := conn.Write(send)
		return err
	}
	if _, err := io.ReadFull(conn, recv); err != nil {
		return err
	}
	return l.read(recv, stamp)
}
