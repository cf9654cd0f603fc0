// Package trace writes one member's events as Chrome trace JSON, which Perfetto opens.
//
// Nothing is buffered: each event is one write, which also ends the array anew. So the file is whole
// whenever the process is killed, and has the last thing that it did.
package trace

import (
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"strings"
	"time"
	"unicode"

	"go.uber.org/zap"

	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/host/env"
)

const (
	variable         = "MUSTER_TRACE"
	defaultDirectory = "muster-trace"
	// maxFileBytes bounds a file. One that is full replaces the member's older one.
	maxFileBytes = 64 << 20
	maxJobInName = 100
	ending       = "\n]\n"
)

// Args are the details of an event.
type Args struct {
	Comm     string `json:"comm,omitempty"`
	Peer     *int   `json:"peer,omitempty"`
	Tag      *int   `json:"tag,omitempty"`
	Bytes    *int   `json:"bytes,omitempty"`
	Protocol string `json:"protocol,omitempty"`
	// Path is "express" where a step took one of the engine's fast paths.
	Path      string `json:"path,omitempty"`
	Transport string `json:"transport,omitempty"`
	Rail      string `json:"rail,omitempty"`
	Cause     string `json:"cause,omitempty"`
	Error     string `json:"error,omitempty"`
	// Name is the process's, in the first event of a file.
	Name string `json:"name,omitempty"`
}

type event struct {
	Name     string  `json:"name"`
	Category string  `json:"cat,omitempty"`
	Phase    string  `json:"ph"`
	Micros   float64 `json:"ts"`
	Process  int     `json:"pid"`
	Thread   int     `json:"tid"`
	ID       string  `json:"id,omitempty"`
	Scope    string  `json:"s,omitempty"`
	Args     Args    `json:"args,omitzero"`
}

// Span is an operation that has begun. The zero Span is none.
type Span struct {
	number uint64
	name   string
}

// Writer is one member's trace. It is not safe for concurrent use.
type Writer struct {
	member     int
	log        *zap.Logger
	path       string
	file       *os.File // nil after Close or an error
	end, limit int64    // end is where the ending is
	spans      uint64
	started    time.Time
}

// FromEnvironment begins a trace in the directory that MUSTER_TRACE names. Without one it returns nil.
func FromEnvironment(job string, member int, log *zap.Logger) (*Writer, error) {
	dir := directory()
	if dir == "" {
		return nil, nil
	}
	w := &Writer{member: member, log: log, limit: maxFileBytes, started: time.Now()}
	if err := w.create(dir, job); err != nil {
		return nil, fault.Invalid("%s: %v", variable, err)
	}
	return w, nil
}

// directory takes a yes or a no for what it says. A lone letter is more likely a name.
func directory() string {
	text := env.Path(variable)
	switch on, err := env.ParseSwitch(text); {
	case err != nil || len(text) == 1 && unicode.IsLetter(rune(text[0])):
		return text
	case on:
		return defaultDirectory
	}
	return ""
}

func (w *Writer) create(dir, job string) (err error) {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	prefix := strings.TrimLeft(url.QueryEscape(job), ".")
	if prefix != "" {
		prefix = prefix[:min(len(prefix), maxJobInName)] + "."
	}
	// The random part keeps the runs of one job apart.
	if w.file, err = os.CreateTemp(dir, fmt.Sprintf("%srank%d.*.json", prefix, w.member)); err != nil {
		return err
	}
	w.path = w.file.Name()
	if err = w.introduce(); err != nil {
		_ = w.file.Close()
	}
	return err
}

func (w *Writer) introduce() error {
	w.end = 0
	return w.write("[\n", &event{Name: "process_name", Phase: "M", Args: Args{Name: fmt.Sprint("rank ", w.member)}})
}

// Begin records that an operation was posted.
func (w *Writer) Begin(name string, args Args) Span {
	w.spans++
	s := Span{w.spans, name}
	w.within(s, "b", name, args)
	return s
}

// Step records a moment in an operation's life.
func (w *Writer) Step(s Span, name string, args Args) { w.within(s, "n", name, args) }

// End records that an operation is done.
func (w *Writer) End(s Span, args Args) { w.within(s, "e", s.name, args) }

// Note records a routine moment outside any operation. Viewers draw it small.
func (w *Writer) Note(name string, args Args) {
	w.record(&event{Name: name, Category: "rank", Phase: "i", Scope: "t", Args: args})
}

// Mark records something rare that happened to the member as a whole. Viewers draw it across all its tracks.
func (w *Writer) Mark(name string, args Args) {
	w.record(&event{Name: name, Category: "rank", Phase: "i", Scope: "p", Args: args})
}

func (w *Writer) within(s Span, phase, name string, args Args) {
	// The id has the member in it so that the files of a job can be joined.
	w.record(&event{Name: name, Category: "message", Phase: phase, ID: fmt.Sprintf("0x%x%010x", w.member+1, s.number), Args: args})
}

func (w *Writer) record(e *event) {
	if w.file == nil {
		return
	}
	err := w.write(",\n", e)
	if err == nil && w.end >= w.limit {
		err = w.rotate()
	}
	if err != nil {
		w.log.Warn("the trace ends here", zap.Error(err))
		// Part of an event may have been written.
		_ = w.file.Truncate(w.end)
		_, _ = w.file.WriteAt([]byte(ending), w.end)
		_ = w.Close()
	}
}

func (w *Writer) write(separator string, e *event) error {
	// The wall clock lines the members up, and the monotonic one keeps each in order.
	e.Micros = float64(w.started.UnixMicro()) + float64(time.Since(w.started))/float64(time.Microsecond)
	// Viewers take process 0 for the kernel's idle task.
	e.Process, e.Thread = w.member+1, w.member+1
	encoded, _ := json.Marshal(e) // plain data cannot fail to encode
	n, err := w.file.WriteAt([]byte(separator+string(encoded)+ending), w.end)
	if err == nil {
		w.end += int64(n - len(ending))
	}
	return err
}

func (w *Writer) rotate() error {
	if err := os.Rename(w.path, strings.TrimSuffix(w.path, ".json")+".older.json"); err != nil {
		return err
	}
	next, err := os.OpenFile(w.path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_ = w.file.Close() // every write has been checked
	w.file = next
	return w.introduce()
}

// Close ends the trace. A nil Writer has none.
func (w *Writer) Close() error {
	if w == nil || w.file == nil {
		return nil
	}
	file := w.file
	w.file = nil
	return file.Close()
}
