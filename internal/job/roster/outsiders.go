package roster

import "fmt"

// Those besides members and the Launcher that can write to a run.
const (
	Operator = Launcher - 1 - iota // through `muster abort` or `muster evict`
	Auditor                        // a Feed that has found part of the run's history missing
)

// Author names whoever ended the run.
func (e End) Author() string {
	switch e.Member {
	case Launcher:
		return "the launcher"
	case Operator:
		return "an operator"
	case Auditor:
		return "the failure detector"
	}
	return fmt.Sprint("rank ", e.Member)
}
