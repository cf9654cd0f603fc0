package osc

import (
	"fmt"
	"reflect"
	"testing"
)

func TestLocksAreGrantedInOrder(t *testing.T) {
	var answers string
	table := lockTable{answer: func(c lockEntry, deadOwner int) { answers += fmt.Sprint(c.rank, "/", deadOwner, " ") }}
	step := func(want string, acts ...func()) {
		t.Helper()
		answers = ""
		for _, act := range acts {
			act()
			if err := table.check(); err != nil {
				t.Fatal(err)
			}
		}
		if answers != want {
			t.Fatalf("answered %q, want %q", answers, want)
		}
	}
	ask := func(rank int, mode Mode) func() { return func() { table.request(lockEntry{rank, 1, mode}) } }
	unlock := func(rank int) func() { return func() { table.release(rank, 1, true) } }
	withdraw := func(rank int) func() { return func() { table.release(rank, 1, false) } }
	kill := func(rank int) func() { return func() { table.failed(rank) } }

	step("0/0 1/0 ", ask(0, Shared), ask(1, Shared), ask(2, Exclusive), ask(3, Shared), ask(4, Shared), ask(5, Exclusive))
	step("2/0 ", unlock(0), kill(1))
	step("3/0 4/0 ", unlock(2))
	step("6/0 ", ask(6, Shared), withdraw(5))
	step("7/0 ", unlock(3), unlock(4), ask(7, Exclusive), ask(8, Shared), ask(9, Repair), ask(10, Repair), unlock(6))
	step("8/8 9/0 ", kill(7))
	step("11/8 10/0 12/8 ", ask(11, Exclusive), withdraw(9), ask(12, Shared))
	step("13/0 ", unlock(10), ask(13, Shared))

	try := func(rank int) func() { return func() { table.try(lockEntry{rank, 1, Shared}) } }
	step("14/0 16/-1 ", try(14), ask(15, Exclusive), try(16))
	step("15/0 17/-1 ", unlock(13), unlock(14), try(17), withdraw(17))
	step("18/16 ", kill(15), try(18))
}

// A table that searched its entries at each step would need minutes for these.
func TestLongQueuesOfLocksKeepTheirOrder(t *testing.T) {
	const n = 400_000
	var granted uint64
	table := lockTable{answer: func(c lockEntry, _ int) {
		if granted++; c.id != granted {
			t.Fatalf("grant %d went to request %d", granted, c.id)
		}
	}}
	for id := range uint64(n) {
		table.request(lockEntry{int(id % 3), id + 1, Mode(id / (n / 2))})
	}
	for id := range uint64(n) {
		if want := max(n/2, id+1); granted != want {
			t.Fatalf("%d are granted after %d releases, want %d", granted, id, want)
		}
		table.release(int(id%3), id+1, true)
	}
}

func FuzzMessage(f *testing.F) {
	const bytes, element = 1 << 16, 4
	f.Add((&message{kind: put, id: 1, offset: 8, size: 4, data: []byte{1, 2, 3, 4}}).appendTo(nil))
	f.Add((&message{kind: compareAndSwap, size: 4, data: make([]byte, 8)}).appendTo(nil))
	f.Add((&message{kind: get, offset: bytes, size: 4}).appendTo(nil))
	f.Fuzz(func(t *testing.T, body []byte) {
		var first, second message
		if first.decode(body, bytes, element) != nil {
			return
		}
		if first.offset+first.size > bytes || first.offset < 0 || first.size < 0 {
			t.Fatalf("%+v lies outside the window", first)
		}
		if err := second.decode(first.appendTo(nil), bytes, element); err != nil || !reflect.DeepEqual(first.appendTo(nil), second.appendTo(nil)) {
			t.Fatalf("%+v came back as %+v (%v)", first, second, err)
		}
	})
}
