// Package pml is the point-to-point messaging layer: matching, requests, send protocols, rails and failover. It
// turns verdicts into errors, and runs the progress engine that the layers above share. Programs use package ft.
//
// An [Engine] is one member of a job. A [Context] is a group of members with its own matching queues, the core of a
// communicator. A [Request] is one send or receive, and a [Message] is an envelope that has arrived and not been
// received yet. Inside, a peer holds all that concerns one other member, and a rail is one link to a peer.
//
// # Locking and progress
//
// One lock guards an Engine and everything that hangs from it. Unless a function says otherwise, its caller holds
// that lock; calls that block release it meanwhile. Links call into the engine while they are being polled, so work
// that could poll or close a link, or that calls the layer above, is deferred until the poll is over. Long copies
// are tasks, which run a piece at a time between polls.
//
// A goroutine that waits does the polling itself. A background goroutine takes over when nobody does.
//
// # Frames
//
// Package wire has the encodings. All that one member says to another, except the data of large messages, forms one
// numbered stream, which runs on the primary rail and arrives once and in order even if that rail fails. These frames
// are about the links, and have no number themselves:
//
//	Resume    the next frame on this link has number n
//	Ack       n frames have arrived in all, and so many bytes of chunks on this link
//	Echo      acknowledge on this link at once
//	Evict     close all our links, if they are idle at your end too
//
// A small message is sent eagerly, without waiting for its receive, if the sender has the credit:
//
//	Eager     an envelope and the data, or the end of it
//	Fragment  an earlier part of data that needs several frames
//	Announce  a first Fragment with the envelope, so that a receive can be filled as the rest comes
//	Credit    the receiver has freed so many bytes
//
// Any other message, and a synchronous one, makes a rendezvous. Its RTS (request to send) is also called its offer.
// Once that has matched, the receiver picks how the data moves. What a get fails to bring falls back to a put, and
// then to chunks. Those are striped over the rails, and so are the gets and puts that devices do.
//
//	sender            receiver
//	RTS       ->                the envelope; with the data if that is small, or else perhaps its address
//	Region    ->                the address, if the RTS could only promise it, or word that there is none
//	                            get:  the receiver reads the sender's memory
//	          <-      Put       put:  the sender writes to the receiver's,
//	PutDone   ->                      and says how far it got
//	          <-      CTS       copy: clear to send a range,
//	chunks    ->                      which the links copy; on a distant rail they may be pushed, with no CTS
//	Handle    ->                pull: answers a CTS that asks to share; the receiver's device reads the sender's
//	          <-      FIN       the outcome: delivered, canceled, refused and so on
//
// The rest of the rendezvous lets either end give up, and get its buffer back, while the other may be frozen:
//
//	Cancel    ->                drop the offer, unless it has matched
//	Retract   ->                the offer is void, even if it has
//	Withdraw  ->                the send has failed, so stop reading its buffer
//	          <-      Halt      stop the put
//	          <-      Ask       may the message be delivered? A sender that says
//	Consent   ->                will not retract it. In shared memory a ticket settles that race without frames.
//	          <-      Rewind    the receive was canceled, and what has been sent is lost;
//	Renew     ->                the message is offered again under a new id
//
// Service frames carry the control messages of the layers above, and Forget says that a shared segment was freed.
//
// # States
//
// A request is in one of these states, and may go from any of them to finished:
//
//	a send      connecting -> flushing (eager) or sending (rendezvous); with a link it skips the first
//	            sending -> refused, under MPI's policy, when the receiver has closed
//	a receive   posted -> filling (after an Announce) or receiving (it has matched a Message)
//	            receiving -> posted, when the match is undone
//	on a device draining, last of all, while a copy that it has started is under way
//	others      orchestrated: the layer above finishes it
//
// The protocols are state machines in packages beneath this one. They have no clock, link or goroutine, and each
// has its transitions in a table:
//
//	stream    the numbered stream and its credit
//	          Unlinked -> Resuming -> Open <-> Express; Lost -> FailingOver -> Open; Closed
//	railset   which links to keep, dial and stripe over, and how much each may have in flight
//	          a rail: Up <-> Stalled, Broken, Removed; it may be shunned too
//	          the set: Unconnected -> Connected <-> Disconnected or Severed; Finished; Unconnected after an eviction
//	          an eviction: used -> vetting -> asked -> kept at one end, and requested -> consenting at the other
//	rndv      the ends of a rendezvous
//	          a sender: offered -> matched -> requested <-> putting, while delivering, canceling or aborted
//	          an offer: valid, withdrawn or retracted; a receive's buffer: ours -> lent -> halting -> ours
//	idle      who polls, and when to yield, park and wake
//	          Armed <-> Standby <-> Spinning, CatchingUp or IdleSpin
//
// # Links
//
// Links are dialed on first use. A pair keeps one on each rail, or else a single lossless one, which the lower member
// chooses. An engine with too many evicts those of its idle peers, which are then as if never connected, and narrows
// the peers that must stay to one link each. A link that is closed on purpose carries a close code, so only one that
// ends without a code suggests a death.
//
// # Failures
//
// A lost rail fails no operation: the stream and the unacknowledged chunks move to another, or wait for a new link.
// They move before it is known to be lost, if it is late while the peer gives two echoes on another.
// The exception is a link in shared memory, of whose frames no copy is kept. Only a verdict ends the operations that
// need a member. It comes from the layer above, from a peer's close code, or from the kernel's proof that a process
// has ended. The engine makes one itself when a rank waits for a member that has closed.
package pml
