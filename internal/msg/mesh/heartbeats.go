package mesh

import (
	"context"
	"encoding/json"
)

// HeartbeatsOf returns what a member that has been introduced gave as its Heartbeats, and its place. The text is
// empty for any other member.
func (m *Mesh) HeartbeatsOf(member int) (string, Place) {
	encoded, _ := m.cardOf(member)
	var c card
	place, known := PlaceOf(encoded)
	if !known || json.Unmarshal(encoded, &c) != nil {
		return "", Place{}
	}
	return c.Heartbeats, place
}

// ProbeMember is Probe for a member that has been introduced. It may be called after Listen.
func (m *Mesh) ProbeMember(ctx context.Context, member int) error {
	card, _ := m.cardOf(member)
	return m.Probe(ctx, m.self, member, card)
}

// Wide reports whether the job reaches beyond this host.
func (m *Mesh) Wide() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.wide
}
