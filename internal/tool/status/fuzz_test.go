package status

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/muster-ft/muster/internal/base/reply"
)

// FuzzReplies takes a line for each member's reply.
func FuzzReplies(f *testing.F) {
	waits := func(w reply.Wait) string { return string((&reply.Reply{Waits: []reply.Wait{w}}).Encode()) + "\n" }
	holder := reply.Reply{
		Rails: []reply.Rail{{Transport: "tcp", Name: "lo", Failovers: 1}}, Unreached: []int{1, 2},
		Queued: []reply.Queued{{Member: 0, Holders: []int{2}}},
	}
	f.Add(waits(reply.Wait{Kind: reply.Receive, On: []int{1}, Tag: new(3), Blocked: true}) + waits(reply.Wait{On: []int{0}, Blocked: true}))
	f.Add(waits(reply.Wait{Kind: reply.Window, On: []int{1}, Blocked: true}) + string(holder.Encode()) + "\nsilence")
	f.Add(waits(reply.Wait{Kind: reply.Window, On: []int{1}}) + string(holder.Encode()) + "\n")
	f.Add(waits(reply.Wait{Call: "Recv", Any: true, Blocked: true}) + waits(reply.Wait{Kind: reply.Spare}))
	f.Fuzz(func(t *testing.T, replies string) {
		lines := strings.SplitN(replies, "\n", 8)
		job := Job{Name: "job", State: Running, Size: len(lines)}
		for number, line := range lines {
			m := Member{Number: number, State: Silent}
			if r := new(reply.Reply); json.Unmarshal([]byte(line), r) == nil {
				m.heard(*r)
			}
			job.Members = append(job.Members, m)
		}
		job.explain()
		for i, number := range job.Cycle {
			next := job.Cycle[(i+1)%len(job.Cycle)]
			if !slices.ContainsFunc(job.Members[number].Waits, func(w reply.Wait) bool { return w.Blocked && slices.Contains(w.On, next) }) {
				t.Fatalf("in the cycle %v, %d does not wait for %d", job.Cycle, number, next)
			}
		}
		for _, h := range job.Holdups {
			if h.State == Blocked || slices.ContainsFunc(h.Waiting, func(number int) bool { return job.Members[number].State != Blocked }) {
				t.Fatalf("%+v is no holdup among %+v", h, job.Members)
			}
		}
		var table strings.Builder
		if err := job.WriteTable(&table); err != nil {
			t.Fatal(err)
		}
		rows := strings.Split(strings.TrimSpace(strings.Split(table.String(), "\n\n")[1]), "\n")[1:]
		if len(rows) != job.Size || strings.ContainsFunc(table.String(), func(r rune) bool { return r != '\n' && !unicode.IsPrint(r) }) {
			t.Fatalf("the replies broke the table: %q", table.String())
		}
	})
}
