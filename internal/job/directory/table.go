// Package directory holds the addresses of a job's ranks compactly, and passes them from member to member.
package directory

import (
	"errors"
	"iter"
	"math"
	"unique"

	"github.com/muster-ft/muster/internal/host/sys"
)

// Entry is what every member knows of a rank.
type Entry struct {
	Rank int
	// Card is nil for a rank that died before it registered.
	Card    []byte
	Host    string
	Process sys.Process
	Notice  string
	Wire    int
}

// Table has an Entry for each rank. It never changes, and equal tables of one process share their memory.
//
// Ranks that differ only in what each process has for itself, such as its ports, are at one site. A member
// reads an entry for each site as it starts, and the others when it needs them.
type Table struct {
	encoded      unique.Handle[string]
	siteOf       column
	sites, ranks pages
}

// The encoding is a column of four numbers (the ranks, the sites, the entries to a page, and 1 if pages are compressed), a
// column with the site of each rank, the pages of the sites' first ranks, and the pages of all ranks.
const (
	headerNumbers = 4
	noSite        = math.MaxInt32
	// pageEntries trades the compression of what neighbours share against the time to read one of them.
	pageEntries = 32
)

// ErrMalformed is the error for bytes that are no table.
var ErrMalformed = errors.New("the table of addresses is malformed")

// Pack makes a table of entries, which are in order of rank. Ranks can be at one site only if site gives the same for
// their cards. If site is nil each has its own and nothing is compressed, which is quickest for a small job.
func Pack(entries []Entry, site func(card []byte) string) *Table {
	type siteKey struct {
		card, host, space string
		wire              int
	}
	numbers := map[siteKey]int{}
	var firsts []Entry
	siteOf := make([]int, len(entries))
	for rank, e := range entries {
		if e.Card == nil {
			siteOf[rank] = noSite
			continue
		}
		siteOf[rank] = len(firsts)
		if site != nil {
			key := siteKey{site(e.Card), e.Host, e.Process.Space, e.Wire}
			if number, known := numbers[key]; known {
				siteOf[rank] = number
				continue
			}
			numbers[key] = len(firsts)
		}
		firsts = append(firsts, e)
	}
	perPage, compressed := 1, 0
	if site != nil {
		perPage, compressed = pageEntries, 1
	}
	b := appendColumn(appendColumn(nil, len(entries), len(firsts), perPage, compressed), siteOf...)
	b = appendPages(appendPages(b, firsts, perPage, site != nil), entries, perPage, site != nil)
	t, _ := Decode(b) // it has just been encoded
	return t
}

// Of packs cards of which nothing else is known.
func Of(cards [][]byte) *Table {
	entries := make([]Entry, len(cards))
	for rank, card := range cards {
		entries[rank] = Entry{Rank: rank, Card: card}
	}
	return Pack(entries, nil)
}

// Decode reads what Encoded gave. A page is checked only when it is read.
func Decode(encoded []byte) (*Table, error) {
	t := &Table{encoded: unique.Make(string(encoded))}
	header, rest, ok := cutColumn(t.encoded.Value(), headerNumbers)
	if !ok {
		return nil, ErrMalformed
	}
	ranks, sites, perPage, compressed := header.at(0), header.at(1), header.at(2), header.at(3) == 1
	if t.siteOf, rest, ok = cutColumn(rest, ranks); !ok || sites > ranks || perPage < 1 || perPage > pageEntries {
		return nil, ErrMalformed
	}
	for rank := range ranks {
		if site := t.siteOf.at(rank); site >= sites && site != noSite {
			return nil, ErrMalformed
		}
	}
	if t.sites, rest, ok = cutPages(rest, sites, perPage, compressed); !ok {
		return nil, ErrMalformed
	}
	if t.ranks, rest, ok = cutPages(rest, ranks, perPage, compressed); !ok || rest != "" {
		return nil, ErrMalformed
	}
	return t, nil
}

// Encoded returns the table as it is stored and sent.
func (t *Table) Encoded() string { return t.encoded.Value() }

// Size returns the number of ranks.
func (t *Table) Size() int { return t.ranks.entries }

// SiteOf returns the number of a rank's site. It reports false for a member that has no card here.
func (t *Table) SiteOf(member int) (int, bool) {
	if member < 0 || member >= t.Size() {
		return 0, false
	}
	site := t.siteOf.at(member)
	return site, site != noSite
}

// Sites returns the entry of each site's first rank.
func (t *Table) Sites() ([]Entry, error) {
	var sites []Entry
	for page := range t.sites.ends.len() {
		entries, err := t.sites.read(page)
		if err != nil {
			return nil, err
		}
		sites = append(sites, entries...)
	}
	return sites, nil
}

// Card returns nil for a member that has none here, and for one whose page is damaged. It reads the whole page.
func (t *Table) Card(member int) []byte {
	if _, has := t.SiteOf(member); !has {
		return nil
	}
	entries, err := t.ranks.read(member / t.ranks.perPage)
	if err != nil {
		return nil
	}
	return entries[member%t.ranks.perPage].Card
}

// At yields the entries of the ranks at the wanted sites, and reads only the pages that have one. It stops after an error.
func (t *Table) At(wanted func(site int) bool) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		var entries []Entry
		var err error
		for rank, page := 0, -1; rank < t.Size() && err == nil; rank++ {
			if site, has := t.SiteOf(rank); !has || !wanted(site) {
				continue
			}
			if page != rank/t.ranks.perPage {
				page = rank / t.ranks.perPage
				entries, err = t.ranks.read(page)
			}
			var e Entry
			if err == nil {
				e = entries[rank%t.ranks.perPage]
			}
			if !yield(e, err) {
				return
			}
		}
	}
}
