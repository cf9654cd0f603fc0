package wiring

// Work lets the layers above do what would hold the engine's lock for too long.
type Work interface {
	Devices
	// InPieces calls piece between polls, with the lock held, for as long as it reports that there is more.
	// The lock goes to whoever wants it between any two calls.
	InPieces(piece func() (more bool))
	// Aside calls work on a goroutine of its own, without the lock, and after it then, with the lock. then
	// is called even if work ends its goroutine or the engine has ended. Nobody waits for either.
	Aside(work, then func())
	// Observe tells o what concerns the collectives of an open context.
	Observe(id uint64, o Collectives) Shortcut
	// Oversubscribed reports that the last yield of a polling goroutine let another thread run.
	Oversubscribed() bool
}

// Shortcut moves the messages of one context's collectives without requests.
type Shortcut interface {
	// TrySend sends a message, and reports true, if it can leave at once by a lossless link. Otherwise it does
	// nothing, and the caller uses Isend.
	TrySend(data []byte, rank, tag int, signature uint32) bool
	// TryReceive polls for a moment, without releasing the lock, for a message of exactly this signature and size.
	// If it reports false the caller uses Irecv. No receive of a collective may be posted on the context.
	TryReceive(buffer []byte, rank, tag int, signature uint32) bool
}

// Collectives are those of one context. They are called with the lock held, outside any poll.
type Collectives interface {
	// Interrupted says that none can succeed any more. One that waits for a message hears it from that too.
	Interrupted(cause error)
	// Contradicted says that a rank has another signature for the collective with this tag.
	Contradicted(tag, rank int, signature uint32)
}
