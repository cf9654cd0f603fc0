package launch

import "fmt"

// notices prints the launcher's own lines, in order, without making the supervisor wait for a
// stalled reader. It holds at most a few lines for each rank.
type notices struct {
	source
	printed chan struct{} // closed once the latest line is out
}

func startNotices(to *sink) *notices {
	n := &notices{source: source{sink: to, tag: "muster: "}, printed: make(chan struct{})}
	close(n.printed)
	return n
}

func (n *notices) printf(format string, args ...any) {
	line := fmt.Appendf(nil, format+"\n", args...)
	previous, printed := n.printed, make(chan struct{})
	n.printed = printed
	go func() {
		defer close(printed)
		<-previous
		_ = n.write(line) // there is nowhere left to complain
	}()
}

// close waits until every line is out.
func (n *notices) close() { <-n.printed }
