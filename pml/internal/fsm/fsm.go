// Package fsm turns a list of transitions into a table that a state machine steps through.
package fsm

// size bounds the states of a machine, and its events.
const size = 8

// Rule says that the event On takes each state in From to To.
type Rule[S, E ~uint8] struct {
	From []S
	On   E
	To   S
}

// Table gives the next state, as table[state][event]. An event with no rule leaves the state as it is.
type Table[S, E ~uint8] [size][size]S

// New panics if two rules disagree. It is meant for package variables.
func New[S, E ~uint8](rules []Rule[S, E]) (table Table[S, E]) {
	var ruled [size][size]bool
	for state := range table {
		for event := range table[state] {
			table[state][event] = S(state)
		}
	}
	for _, rule := range rules {
		for _, from := range rule.From {
			if ruled[from][rule.On] {
				panic("fsm: two rules for one state and event")
			}
			table[from][rule.On], ruled[from][rule.On] = rule.To, true
		}
	}
	return table
}
