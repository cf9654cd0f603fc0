// Package agenda is a clock for the tests of state machines.
package agenda

import "container/heap"

// Agenda is simulated time: events run in order of their times, and then of their scheduling.
type Agenda struct {
	Now    int64
	events events
	count  int
}

type event struct {
	at    int64
	order int
	run   func()
}

type events []event

func (e events) Len() int      { return len(e) }
func (e events) Swap(i, j int) { e[i], e[j] = e[j], e[i] }
func (e events) Less(i, j int) bool {
	return e[i].at < e[j].at || e[i].at == e[j].at && e[i].order < e[j].order
}
func (e *events) Push(x any) { *e = append(*e, x.(event)) }
func (e *events) Pop() any {
	last := (*e)[len(*e)-1]
	*e = (*e)[:len(*e)-1]
	return last
}

// After schedules an event.
func (a *Agenda) After(delay int64, run func()) {
	a.count++
	heap.Push(&a.events, event{a.Now + delay, a.count, run})
}

// RunUntil runs the events up to a time, and reports whether none is left.
func (a *Agenda) RunUntil(end int64) bool {
	for len(a.events) > 0 && a.events[0].at <= end {
		e := heap.Pop(&a.events).(event)
		a.Now = e.at
		e.run()
	}
	return len(a.events) == 0
}
