package pml

// Armed reports that the engine counts on traffic to wake it.
func (e *Engine) Armed() bool { return e.idle.IsArmed() }

// CloseExpressPaths must come before any traffic.
func (e *Engine) CloseExpressPaths() { e.generalOnly = true }

// EndOverdue is what the timer of cancelGrace runs.
func (c *Context) EndOverdue() { c.endOverdue() }

// Corruptions each break one invariant of a member that has a link to member 1 and a receive posted in c.
var Corruptions = map[string]func(c *Context) (undo func()){
	"transfers": func(c *Context) func() { return add(&c.e.transfers, 1) },
	"watchers":  func(c *Context) func() { return add(&c.e.idle.Watchers, -1) },
	"fetching":  func(c *Context) func() { return add(&c.e.peers[1].fetching, 1) },
	"primary":   func(c *Context) func() { return set(&c.e.peers[1].rails.Primary, nil) },
	"revoked":   func(c *Context) func() { return set(&c.revoked, true) },
	"state":     func(c *Context) func() { return set(&c.active.state, sending) },
}

func add(field *int, n int) (undo func()) { return set(field, *field+n) }

func set[T any](field *T, value T) (undo func()) {
	old := *field
	*field = value
	return func() { *field = old }
}

// KeepsLinksTo reports that an eviction of a member's links has been called off, because an end needs them.
func (e *Engine) KeepsLinksTo(member int) bool { return e.peer(member).usage.IsKept() }
