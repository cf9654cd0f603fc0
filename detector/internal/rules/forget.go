package rules

import (
	"maps"
	"slices"

	"github.com/muster-ft/muster/internal/base/fault"
)

// Forgot notes that some spares, which have all failed, are forgotten.
func (m *Machine) Forgot(forgotten *fault.Forgotten) {
	for _, member := range slices.Concat(m.spares, slices.Collect(maps.Keys(m.reports))) {
		if forgotten.Has(member) {
			m.Convicted(member)
		}
	}
	m.size, m.forgotten = max(m.size, forgotten.To), forgotten
	maps.DeleteFunc(m.failed, func(member int, _ bool) bool { return forgotten.Has(member) })
}
