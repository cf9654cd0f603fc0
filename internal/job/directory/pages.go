package directory

import (
	"bytes"
	"compress/flate"
	"encoding/binary"
	"io"
	"math"
	"strings"
	"sync"

	"github.com/muster-ft/muster/internal/base/wire"
	"github.com/muster-ft/muster/internal/host/sys"
)

// column is numbers of a fixed width, which are read in place.
type column string

const numberBytes = 4

func appendColumn(b []byte, numbers ...int) []byte {
	for _, n := range numbers {
		b = binary.LittleEndian.AppendUint32(b, uint32(n))
	}
	return b
}

func cutColumn(s string, numbers int) (c column, rest string, ok bool) {
	if numbers > len(s)/numberBytes {
		return "", "", false
	}
	return column(s[:numbers*numberBytes]), s[numbers*numberBytes:], true
}

func (c column) len() int { return len(c) / numberBytes }

func (c column) at(i int) int {
	return int(binary.LittleEndian.Uint32([]byte(c[i*numberBytes:][:numberBytes])))
}

// pages is a list of entries, of which any page can be read alone. It is encoded as its ends and then its bodies.
type pages struct {
	entries, perPage int
	compressed       bool
	ends             column
	bodies           string
}

// maxPageBytes bounds what a page may inflate to. etcd takes no slot of more than 1.5 MiB.
const maxPageBytes = pageEntries << 21

func appendPages(b []byte, entries []Entry, perPage int, compressed bool) []byte {
	var bodies bytes.Buffer
	var deflater *flate.Writer
	if compressed {
		deflater, _ = flate.NewWriter(nil, flate.DefaultCompression) // the level is valid
	}
	for ; len(entries) > 0; entries = entries[min(perPage, len(entries)):] {
		var page []byte
		for _, e := range entries[:min(perPage, len(entries))] {
			page = appendEntry(page, &e)
		}
		if compressed {
			deflater.Reset(&bodies)
			_, _ = deflater.Write(page) // a buffer takes everything
			_ = deflater.Close()
		} else {
			bodies.Write(page)
		}
		b = appendColumn(b, bodies.Len())
	}
	return append(b, bodies.Bytes()...)
}

func cutPages(s string, entries, perPage int, compressed bool) (p pages, rest string, ok bool) {
	p = pages{entries: entries, perPage: perPage, compressed: compressed}
	if p.ends, rest, ok = cutColumn(s, (entries+perPage-1)/perPage); !ok {
		return p, "", false
	}
	end := 0
	for page := range p.ends.len() {
		if p.ends.at(page) < end || p.ends.at(page) > len(rest) {
			return p, "", false
		}
		end = p.ends.at(page)
	}
	p.bodies = rest[:end]
	return p, rest[end:], true
}

type inflater interface {
	io.Reader
	flate.Resetter
}

// inflaters are shared, since each holds 40 KiB and every dial reads a page.
var inflaters = sync.Pool{New: func() any { return flate.NewReader(strings.NewReader("")) }}

func (p *pages) read(page int) ([]Entry, error) {
	start := 0
	if page > 0 {
		start = p.ends.at(page - 1)
	}
	var source io.Reader = strings.NewReader(p.bodies[start:p.ends.at(page)])
	if p.compressed {
		reader, _ := inflaters.Get().(inflater)
		defer inflaters.Put(reader)
		_ = reader.Reset(source, nil) // it reads nothing yet
		source = io.LimitReader(reader, maxPageBytes)
	}
	body, err := io.ReadAll(source)
	r := wire.NewReader(body)
	entries := make([]Entry, min(p.perPage, p.entries-page*p.perPage))
	for i := range entries {
		entries[i] = readEntry(&r)
	}
	if err != nil || r.Err() != nil {
		return nil, ErrMalformed
	}
	return entries, nil
}

// appendEntry puts what a host's ranks share side by side, where it compresses to one reference.
func appendEntry(b []byte, e *Entry) []byte {
	hasCard := 0
	if e.Card != nil {
		hasCard = 1
	}
	b = wire.AppendText(wire.AppendNumbers(b, e.Rank, max(e.Process.PID, 0)), e.Notice)
	b = wire.AppendNumbers(wire.AppendText(b, e.Process.Started), max(e.Wire, 0), hasCard)
	return wire.AppendText(wire.AppendText(wire.AppendText(b, e.Host), e.Process.Space), string(e.Card))
}

func readEntry(r *wire.Reader) Entry {
	e := Entry{Rank: r.Below(math.MaxInt32), Process: sys.Process{PID: r.Below(math.MaxInt)}, Notice: r.Text()}
	e.Process.Started, e.Wire = r.Text(), r.Below(math.MaxInt)
	hasCard := r.Below(2) == 1
	e.Host, e.Process.Space = r.Text(), r.Text()
	if card := r.Text(); hasCard {
		e.Card = append([]byte{}, card...)
	}
	return e
}
