package directory

import (
	"errors"
	"fmt"
	"net"
	"reflect"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/muster-ft/muster/internal/host/sys"
)

// job deals ranks to hosts in turn. Every seventh died before it registered.
func job(size, hosts int) []Entry {
	entries := make([]Entry, size)
	for rank := range entries {
		if entries[rank].Rank = rank; rank%7 != 3 {
			host := fmt.Sprint("host", rank%hosts)
			entries[rank] = Entry{
				Rank: rank, Card: fmt.Append(nil, host, ":", 4000+rank), Host: host, Wire: 7, Notice: "3:4",
				Process: sys.Process{Space: host, PID: 100 + rank, Started: "5"},
			}
		}
	}
	return entries
}

func hostOf(card []byte) string { return strings.Split(string(card), ":")[0] }

func TestATableGivesBackWhatWasPacked(t *testing.T) {
	entries := job(200, 5)
	for sites, site := range map[int]func([]byte) string{5: hostOf, 171: nil} {
		packed := Pack(entries, site)
		table, err := packed.Seal().Open([]byte(packed.Encoded()))
		if err != nil {
			t.Fatal(err)
		}
		firsts, err := table.Sites()
		if err != nil || len(firsts) != sites {
			t.Fatalf("got %d sites and %v, want %d", len(firsts), err, sites)
		}
		got := make([]Entry, len(entries))
		for e, err := range table.At(func(int) bool { return true }) {
			if got[e.Rank] = e; err != nil {
				t.Fatal(err)
			}
		}
		for rank, want := range entries {
			site, has := table.SiteOf(rank)
			if got[rank].Rank = rank; !reflect.DeepEqual(got[rank], want) || !reflect.DeepEqual(table.Card(rank), want.Card) ||
				has != (want.Card != nil) || has && firsts[site].Host != want.Host {
				t.Fatalf("got %+v at site %d, want %+v", got[rank], site, want)
			}
		}
		if table.Card(-1) != nil || table.Card(len(entries)) != nil {
			t.Error("a member that is no rank has a card")
		}
	}
}

func TestTheTreeEntersEachHostOnce(t *testing.T) {
	for _, hosts := range []int{1, 30, 1000} {
		entries := job(1000, hosts)
		children, entered := map[int]int{}, map[string]int{}
		for rank, parent := range Tree(entries) {
			if rank == 0 || entries[rank].Card == nil {
				continue
			}
			if parent < 0 || parent >= rank || entries[parent].Card == nil {
				t.Fatalf("rank %d has the parent %d", rank, parent)
			}
			host := entries[rank].Host
			if children[parent]++; entries[parent].Host != host {
				entered[host]++
			}
			if children[parent] > 2*fanout || entered[host] > 1 {
				t.Fatalf("rank %d has %d children, and %s is entered %d times", parent, children[parent], host, entered[host])
			}
		}
	}
}

func fetch(t *testing.T, x *Exchange, seal Seal) (*Table, error) {
	near, far := net.Pipe()
	go func() {
		_ = x.Serve(t.Context(), far) // the other end has the error too
		_ = far.Close()
	}()
	return seal.Receive(t.Context(), near)
}

func TestAPeerWaitsOnlyForAMemberThatSeeks(t *testing.T) { synctest.Test(t, askAMemberThatSeeksLate) }

func askAMemberThatSeeksLate(t *testing.T) {
	table, x := Pack(job(3000, 3000), nil), NewExchange(nil)
	if _, err := fetch(t, x, table.Seal()); err == nil {
		t.Fatal("a member with no table gave one")
	}
	x.Seeking(true)
	near, far := net.Pipe()
	go func() { _ = x.Serve(t.Context(), far) }() // as above
	if _, err := near.Read(make([]byte, 1)); err != nil {
		t.Fatal(err)
	}
	x.Hold(table)
	if got, err := table.Seal().Receive(t.Context(), near); err != nil || got.Encoded() != table.Encoded() {
		t.Fatalf("the table did not come: %v", err)
	}
	if _, err := fetch(t, x, Pack(job(3, 3), nil).Seal()); !errors.Is(err, ErrMalformed) {
		t.Fatalf("another table gave %v", err)
	}
}

func FuzzDecode(f *testing.F) {
	for _, site := range []func([]byte) string{nil, hostOf} {
		encoded := []byte(Pack(job(40, 3), site).Encoded())
		f.Add(encoded)
		f.Add(encoded[:len(encoded)-1])
		for _, at := range []int{0, 4, 8, 12, 16, 180, len(encoded) - 9} {
			damaged := append([]byte{}, encoded...)
			damaged[at] ^= 0x41
			f.Add(damaged)
		}
	}
	f.Fuzz(func(t *testing.T, encoded []byte) {
		table, err := Decode(encoded)
		if err != nil {
			return
		}
		sites, err := table.Sites()
		for rank := range table.Size() {
			if site, has := table.SiteOf(rank); has && err == nil && site >= len(sites) || !has && table.Card(rank) != nil {
				t.Fatalf("rank %d is at site %d of %d", rank, site, len(sites))
			}
			table.Card(rank)
		}
	})
}
