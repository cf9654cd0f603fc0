package pml

// Armed reports that the engine counts on traffic to wake it.
func (e *Engine) Armed() bool { return e.armed }

// EndOverdue is what the timer of cancelGrace runs.
func (c *Context) EndOverdue() { c.endOverdue() }
