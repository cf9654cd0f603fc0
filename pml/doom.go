package pml

// EndSoon is End for a link, which is called in the middle of the engine's work. The engine ends
// before its lock is next released.
func (e *Engine) EndSoon(cause error) { e.later(func() { e.End(cause) }) }
