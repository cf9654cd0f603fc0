package poll

// Interest is the state of a descriptor that a link waits for.
type Interest uint8

// The interests.
const (
	Readable Interest = iota
	ReadableOrWritable
	// Signalled reports each write to an eventfd once, with no need to read it.
	Signalled
)

// Watcher watches descriptors for links. Package transport exports it, so it can never gain a method.
type Watcher interface {
	Watch(fd int, interest Interest, ready func()) error
	Unwatch(fd int)
}
