package wiring

import "fmt"

// Checks let a test or a simulator look inside an engine. A job never calls them, and they change nothing.
type Checks interface {
	// Check returns the first internal invariant that does not hold. All hold whenever the lock is free.
	Check() error
	// CheckQuiet returns what is left of traffic that should be over: a transfer, an unacknowledged frame, a
	// copy. Posted receives and whole unexpected messages do not count. Acknowledgements take a sweep to come.
	CheckQuiet() error
	// Credit returns the flow control of eager messages to and from a member.
	Credit(member int) Credit
}

// Credit is one end's account, in bytes, of the eager messages between two members.
type Credit struct {
	// Window is the credit that each direction starts with, and Available what this end may still send.
	Window, Available int
	// Held is charged for the other end's messages that are kept here. Owed is free again, and yet to be returned.
	Held, Owed int
}

// CheckCredit verifies that no credit has been made or lost on the way from a sender to a receiver, both alive.
// Some may be in flight unless quiet is set.
func CheckCredit(sender, receiver Credit, quiet bool) error {
	sum := sender.Available + receiver.Held + receiver.Owed
	if sum > sender.Window || quiet && sum < sender.Window {
		return fmt.Errorf("credit is not conserved: %d available, %d held and %d owed, in a window of %d",
			sender.Available, receiver.Held, receiver.Owed, sender.Window)
	}
	return nil
}
