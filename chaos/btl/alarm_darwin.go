package btl

import (
	"math"
	"os"
	"time"
)

// alarm signals a descriptor after a delay. Each ring replaces the one byte that a pipe holds.
type alarm struct {
	fd             int
	reader, writer *os.File
	timer          *time.Timer
}

func newAlarm() (*alarm, error) {
	reader, writer, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	a := &alarm{fd: int(reader.Fd()), reader: reader, writer: writer}
	full := make(chan bool, 1) // also makes rings take turns
	full <- false
	a.timer = time.AfterFunc(math.MaxInt64, func() {
		if <-full {
			_, _ = reader.Read([]byte{0}) // fails only after close
		}
		_, err := writer.Write([]byte{0})
		full <- err == nil
	})
	return a, nil
}

func (a *alarm) ringIn(d time.Duration) { a.timer.Reset(d) }

func (a *alarm) close() {
	a.timer.Stop()
	_, _ = a.writer.Close(), a.reader.Close() // the descriptors are gone either way
}
