package comm

// Spoilers each break one invariant, by the words in which Check reports it. parent has made w.
var Spoilers = map[string]func(parent *Comm, w *Window){
	"still kept":           func(c *Comm, _ *Window) { c.retired = true },
	"retiring is false":    func(c *Comm, _ *Window) { c.idle = true },
	"family is revoked":    func(c *Comm, _ *Window) { NewFamily(c).revoked = true },
	"this rank is absent":  func(c *Comm, _ *Window) { c.absent = []int{0} },
	"it is not revoked":    func(c *Comm, _ *Window) { c.absent = []int{1} },
	"keeps its child":      func(c *Comm, w *Window) { delete(c.table.comms, w.Comm.ID()) },
	"not been applied":     func(c *Comm, _ *Window) { c.decided = []*Agreement{{}} },
	"with done true":       func(c *Comm, _ *Window) { c.newAgreement(Agree).done = true },
	"would be dropped":     func(c *Comm, _ *Window) { c.newAgreement(Shrink); clear(c.table.underWay) },
	"calls are making":     func(c *Comm, _ *Window) { c.table.endCreation(1 << 40) },
	"which is open":        func(c *Comm, _ *Window) { c.table.held = map[uint64]*held{c.ID(): {}} },
	"will never open":      func(c *Comm, _ *Window) { c.table.held = map[uint64]*held{1 << 40: {}} },
	"and the account says": func(_ *Comm, w *Window) { w.Comm.window = nil },
}

// DivideHere makes a new communicator an intercommunicator, without a word to the other ranks.
var DivideHere = (*Comm).divide

// Kept counts the communicators, and all that is kept for them or for their making.
func (t *Table) Kept() int {
	n := len(t.comms) + len(t.mail) + len(t.held) + len(t.underWay)
	for _, c := range t.comms {
		n += len(c.mail) + len(c.children)
	}
	return n
}

// SetHost replaces the member that has the table.
func (t *Table) SetHost(host Host) { t.host = host }
