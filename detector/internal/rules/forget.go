package rules

import "github.com/muster-ft/muster/internal/base/fault"

// Forgot notes that some spares, which have all failed, are forgotten.
func (m *Machine) Forgot(forgotten *fault.Forgotten) {
	m.size = max(m.size, forgotten.To)
	for member := forgotten.From; member < forgotten.To; member++ {
		if forgotten.Has(member) {
			m.convicted(member)
		}
	}
}
