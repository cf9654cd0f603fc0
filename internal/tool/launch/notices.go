package launch

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"
	"unicode"
)

// prefix begins the launcher's lines, as it does the library's errors.
const prefix = "muster: "

// notices prints the launcher's own lines, in order, without making the supervisor wait for a
// stalled reader. It holds at most a few lines for each rank.
type notices struct {
	source
	printed chan struct{} // closed once the latest line is out
}

func startNotices(to *sink) *notices {
	n := &notices{source: source{sink: to}, printed: make(chan struct{})}
	close(n.printed)
	return n
}

func (n *notices) printf(format string, args ...any) {
	line := fmt.Appendf(nil, prefix+format+"\n", args...)
	previous, printed := n.printed, make(chan struct{})
	n.printed = printed
	go func() {
		defer close(printed)
		<-previous
		n.write(line)
	}()
}

// PrintError prints one of the command's own lines, unless a reader that has stopped keeps it waiting.
func PrintError(w io.Writer, err error) {
	n := startNotices(newSink("standard error", w, nil))
	n.printf("%s", withoutPrefix(err.Error()))
	select {
	case <-n.printed:
	case <-time.After(lastGrace):
	}
}

// withoutPrefix is for a text that may be, or wrap, an error of the library.
func withoutPrefix(text string) string {
	return strings.ReplaceAll(strings.TrimPrefix(text, prefix), ": "+prefix, ": ")
}

// oneLine quotes a user's text if it could pass for more lines, or command a terminal.
func oneLine(text string) string {
	if strings.ContainsFunc(text, unicode.IsControl) {
		return strconv.Quote(text)
	}
	return text
}
