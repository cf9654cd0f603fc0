package sys

// Activity reports false: the threads of another process cannot be seen without cgo.
func (Process) Activity() (a Activity, seen bool) { return a, false }
