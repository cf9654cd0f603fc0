package mesh

import (
	"errors"
	"strings"
	"testing"

	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/job/directory"
)

func TestOnlyAMemberGetsTheTable(t *testing.T) {
	holder := start(t, Credentials{Member: 1}, 0)
	table := directory.Of([][]byte{nil, holder.Card()})
	holder.Exchange().Hold(table)
	conn, err := start(t, Credentials{}, 0).DialForTable(t.Context(), 1, holder.Card(), nil)
	check(t, err)
	_, err = table.Seal().Receive(t.Context(), conn)
	check(t, err)
	if _, err := start(t, Credentials{Secret: [32]byte{1}}, 0).DialForTable(t.Context(), 1, holder.Card(), nil); !errors.Is(err, errSecret) {
		t.Errorf("with a wrong secret: %v", err)
	}
}

func TestRanksAreIntroducedBySite(t *testing.T) {
	hosts := []*host{start(t, Credentials{Member: 0}, 0), start(t, Credentials{Member: 1}, 0), start(t, Credentials{Member: 2}, 0)}
	entries := []directory.Entry{{Rank: 0, Card: hosts[0].Card()}, {Rank: 1, Card: hosts[1].Card()}, {Rank: 2, Card: hosts[2].Card()}, {Rank: 3}}
	table := directory.Pack(entries, hosts[0].Site)
	if sites, err := table.Sites(); err != nil || len(sites) != 1 {
		t.Fatalf("one host has %d sites: %v", len(sites), err)
	}
	for _, h := range hosts {
		check(t, h.IntroduceRanks(table))
		places, err := PlacesOf(table)
		check(t, err)
		want, _ := PlaceOf(h.Card())
		got, known := places.At(2)
		if _, vacant := places.At(3); !known || got != want || vacant {
			t.Fatalf("rank 2 is at %+v, want %+v", got, want)
		}
	}
	check(t, hosts[2].dial(t, hosts[2].Routes(1)[0]))
	if hosts[2].Forget(1); hosts[2].Routes(1) != nil {
		t.Error("a rank that was forgotten has routes")
	}

	entries[3].Card = []byte(`{"host":"another","transports":{"shm":"@there"}}`)
	err := hosts[0].IntroduceRanks(directory.Pack(entries, hosts[0].Site))
	if !errors.Is(err, fault.ErrInvalid) || !strings.Contains(err.Error(), "no transport leads to rank 3") {
		t.Errorf("a rank out of reach gave %v", err)
	}
}
