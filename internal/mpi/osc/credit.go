package osc

import "github.com/muster-ft/muster/internal/base/fifo"

// What a target keeps for an origin, and what both keep in their outboxes, is bounded by credit. The origin
// does all the counting. Its requests are carried out in order, so an answer that acks
// returns the credit for all that was sent before it, and a target that drops requests owes nothing.

const (
	// These are about what the two ends keep for a request, apart from its data and its list.
	requestCost  = 128
	transferCost = 1 << 10
	shapeCost    = 64
	// ownCredit is a window's whatever the others have spent, so that none waits for another.
	ownCredit = 16 << 10
)

// Account is the credit that all of a member's windows have at one target.
type Account struct{ limit, spent int }

// NewAccount shares a fixed budget among the members of a job, within limits.
func NewAccount(members int) *Account {
	return &Account{limit: min(max(32<<20/members, 128<<10), 1<<20)}
}

// credit is one window's part of an Account.
type credit struct {
	account *Account
	// spent is the sum of the returns that are on their way, and of the credit that has not been asked back.
	spent, unrequested int
	returns            fifo.Queue[int]
	backlog            backlog
	stalled            bool // the target has returned no credit since an operation gave up waiting for that
}

func (m *message) cost() int {
	carried := len(m.data)
	if m.shape != nil {
		carried += shapeCost + len(m.shape.carried())
	}
	switch {
	case m.shape.listFollows():
		return 2*transferCost + carried
	case m.hasTransfer():
		return transferCost + carried
	case m.fetches():
		return requestCost + carried + m.size
	}
	return requestCost + carried
}

// hasCredit reports whether one more request may go, of any cost.
func (p *peer) hasCredit() bool { return p.account.spent < p.account.limit || p.spent < ownCredit }

// charge follows the sending of a request.
func (w *Window) charge(p *peer, m *message) {
	cost := m.cost()
	p.account.spent += cost
	p.spent += cost
	p.unrequested += cost
	switch a := p.account; {
	case m.acks:
		p.expectReturn()
	case p.unrequested >= a.limit/4, p.unrequested >= ownCredit/2 && a.spent >= a.limit:
		w.askForCredit(p)
	}
}

// askForCredit sends a flush that has no id, and so completes nothing.
func (w *Window) askForCredit(p *peer) {
	p.expectReturn()
	w.sendMessage(p.rank, &message{kind: flush, acks: true})
}

func (p *peer) expectReturn() {
	p.returns.Push(p.unrequested)
	p.unrequested = 0
}

// creditReturned follows each answer that acks.
func (w *Window) creditReturned(p *peer) {
	if p.returns.Len() > 0 {
		amount := p.returns.Pop()
		p.account.spent -= amount
		p.spent -= amount
		p.stalled = false
		w.sendBacklog(p)
	}
}

// dropCredit gives back to the Account all that is spent at a target that will answer no more, and empties its
// backlog.
func (w *Window) dropCredit(p *peer) {
	p.account.spent -= p.spent
	w.backlogged -= p.backlog.length
	w.copied -= p.backlog.copied
	p.credit = credit{account: p.account}
}
