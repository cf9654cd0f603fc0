package mesh

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"go.uber.org/zap"

	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/host/nic"
	"github.com/muster-ft/muster/transport"
)

// addressed is a transport whose card is one address.
type addressed struct {
	transport.Transport
	own string
}

func (addressed) Name() string { return "tcp" }

func (a addressed) Routes(card []byte, _ bool) ([]transport.Route, error) {
	if string(card) == a.own {
		return nil, nic.ErrOwnAddresses
	}
	return []transport.Route{{}}, nil
}

func TestOnlyALateMemberMayHaveAnothersAddresses(t *testing.T) {
	for _, c := range []struct {
		self      int
		addresses string
		accepted  bool
	}{{3, "a mine b", true}, {0, "mine mine b", false}, {2, "mine mine", false}} {
		m := New([]transport.Transport{addressed{own: "mine"}}, zap.NewNop())
		m.self.Member = c.self
		var cards [][]byte
		for address := range strings.FieldsSeq(c.addresses) {
			cards = append(cards, fmt.Appendf(nil, `{"host":"another","transports":{"tcp":%q}}`, address))
		}
		if err := m.Introduce(0, cards...); (err == nil) != c.accepted || err != nil && !errors.Is(err, fault.ErrInvalid) {
			t.Errorf("member %d among %s: %v", c.self, c.addresses, err)
		}
	}
}
