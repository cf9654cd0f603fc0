package mesh

import (
	"testing"

	"go.uber.org/zap"
)

func TestAPlaceTellsHostsMachinesAndDomainsApart(t *testing.T) {
	place := func(host, domain string) Place {
		m := New(nil, zap.NewNop())
		m.hostID, m.FailureDomain = host, domain
		p, _ := PlaceOf(m.Card())
		return p
	}
	pod, neighbour, far := place("boot-a net:[1]", "rack 1"), place("boot-a net:[2]", ""), place("boot-b net:[1]", "rack 1")
	if pod.Host == neighbour.Host || pod.Machine != neighbour.Machine || neighbour.Domain != 0 {
		t.Errorf("two pods of one machine are at %+v and %+v", pod, neighbour)
	}
	if pod.Machine == far.Machine || pod.Domain != far.Domain || pod.Domain == 0 || pod.Domain == place("", "rack 2").Domain {
		t.Errorf("two machines of one rack are at %+v and %+v", pod, far)
	}
}
