package rndv

import (
	"github.com/muster-ft/muster/internal/base/wire"
	"github.com/muster-ft/muster/pml/internal/fsm"
)

// standing is what the sender has said of its offer.
type standing uint8

const (
	valid standing = iota
	// withdrawn follows a revoke or a verdict at the sender. The message keeps its place until that news
	// arrives here too, so that a later message cannot overtake it.
	withdrawn
	retracted // the send was canceled, and the message is void
)

// dialog is what the receiver has asked of the sender, apart from data.
type dialog uint8

const (
	unasked   dialog = iota
	asked            // for consent to deliver
	consented        // the sender will not retract
	rewound          // for a new id, after which the transfer starts afresh
)

// promise is the fate of a region that was not ready to go with the RTS.
type promise uint8

const (
	unpromised promise = iota // or it has come
	awaited
	broken // the sender could not register its buffer
)

type offerEvent uint8

const (
	withdraw offerEvent = iota
	retract
	ask
	consent
	askRewind
	renew
)

type promiseEvent uint8

const (
	await promiseEvent = iota
	regionCame
	noRegionCame
	startAfresh
)

var standings = fsm.New([]fsm.Rule[standing, offerEvent]{
	{From: []standing{valid}, On: withdraw, To: withdrawn},
	{From: []standing{valid, withdrawn}, On: retract, To: retracted},
})

var dialogs = fsm.New([]fsm.Rule[dialog, offerEvent]{
	{From: []dialog{unasked}, On: ask, To: asked},
	{From: []dialog{unasked, asked}, On: consent, To: consented},
	{From: []dialog{unasked, asked, consented}, On: askRewind, To: rewound},
	{From: []dialog{rewound}, On: renew, To: unasked},
})

var promises = fsm.New([]fsm.Rule[promise, promiseEvent]{
	{From: []promise{unpromised}, On: await, To: awaited},
	{From: []promise{awaited}, On: regionCame, To: unpromised},
	{From: []promise{awaited}, On: noRegionCame, To: broken},
	{From: []promise{broken}, On: startAfresh, To: unpromised},
})

// Offer is the receiver's record of an RTS. It outlives any one attempt to receive the message.
type Offer struct {
	ID    uint64
	Guard wire.Guard
	// Exposed is set while the sender's buffer may be read directly.
	Exposed bool

	standing standing
	dialog   dialog
	promise  promise
}

func (o *Offer) step(e offerEvent) {
	o.standing, o.dialog = standings[o.standing][e], dialogs[o.dialog][e]
}

func (o *Offer) stepPromise(e promiseEvent) { o.promise = promises[o.promise][e] }

// AwaitRegion takes an RTS with CarriesPromise.
func (o *Offer) AwaitRegion() { o.stepPromise(await) }

// OnRegion takes a KindRegion, which may be empty.
func (o *Offer) OnRegion(came bool) error {
	if o.promise != awaited {
		return wire.ErrMalformed
	}
	o.Exposed = came
	if came {
		o.stepPromise(regionCame)
	} else {
		o.stepPromise(noRegionCame)
	}
	return nil
}

// GetFailed reports that the sender meant the message for a get, and could not register its buffer.
func (o *Offer) GetFailed() bool { return o.promise == broken }

// OnWithdraw takes a KindWithdraw.
func (o *Offer) OnWithdraw() { o.step(withdraw) }

// OnRetract takes a KindRetract.
func (o *Offer) OnRetract() { o.step(retract) }

// OnConsent takes a KindConsent.
func (o *Offer) OnConsent() { o.step(consent) }

// Retracted reports that the message is void.
func (o *Offer) Retracted() bool { return o.standing == retracted }

// Serves reports that the sender would answer a request for data, and has said all that the choice of one needs.
func (o *Offer) Serves() bool {
	return o.standing == valid && o.dialog != rewound && o.promise != awaited
}

// MayDeliver is for a message without a ticket, all of whose data is here. unaided means that the data came
// without the sender's help, so that the sender could still believe that it can retract. The receiver then needs
// its consent, and is told, once, to send a KindAsk.
func (o *Offer) MayDeliver(unaided bool) (deliver, sendAsk bool) {
	if o.Guard != wire.ByConsent || !unaided || o.dialog == consented {
		return true, false
	}
	sendAsk = o.dialog == unasked
	o.step(ask)
	return false, sendAsk
}

// Rewind drops what has been received, and reports whether to send a KindRewind.
func (o *Offer) Rewind() (send bool) {
	if o.standing == retracted {
		return false
	}
	o.step(askRewind)
	o.stepPromise(startAfresh)
	o.Exposed = false
	return true
}

// OnRenew takes the answer to a KindRewind.
func (o *Offer) OnRenew(id uint64, guard wire.Guard) error {
	if o.dialog != rewound {
		return wire.ErrMalformed
	}
	o.step(renew)
	o.ID, o.Guard = id, guard
	return nil
}
