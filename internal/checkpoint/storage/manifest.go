package storage

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/muster-ft/muster/internal/base/wire"
	"github.com/muster-ft/muster/internal/checkpoint/layout"
)

// A Manifest describes a version.
type Manifest struct {
	ID          ID
	Step, Ranks int
	Time        time.Time
	Parts       []Part
}

// unixEpoch stands in for time.Unix, which the simulator lacks.
var unixEpoch = time.Time{}.AddDate(1969, 0, 0)

// Encode returns the bytes of the manifest's file.
func (m *Manifest) Encode() []byte {
	var when time.Duration
	if !m.Time.IsZero() {
		when = m.Time.Sub(unixEpoch)
	}
	b := appendID(nil, m.ID)
	b = wire.AppendNumbers(b, zigzag(m.Step), m.Ranks, zigzag(int(when)))
	return encodeRecord(manifestMagic, appendParts(b, m.Parts))
}

// DecodeManifest is the reverse of Encode. Its error is ErrDamaged or ErrLaterFormat.
func DecodeManifest(b []byte) (*Manifest, error) {
	m, err := decodeManifest(b)
	if err != nil {
		return nil, fmt.Errorf("the manifest is %w", err)
	}
	return m, nil
}

func decodeManifest(b []byte) (*Manifest, error) {
	body, err := decodeRecord(manifestMagic, b)
	if err != nil {
		return nil, err
	}
	r := wire.NewReader(body)
	m := &Manifest{ID: readID(&r), Step: unzigzag(r.Uint()), Ranks: readNumber(&r)}
	if when := unzigzag(r.Uint()); when != 0 {
		m.Time = unixEpoch.Add(time.Duration(when))
	}
	if m.Parts, err = readParts(&r); err != nil {
		return nil, malformed(err)
	}
	for i := range m.Parts {
		if p := &m.Parts[i]; p.ID.Compare(m.ID) > 0 {
			return nil, malformed(fmt.Errorf("it lists %s, which is of a later version", p.Name()))
		}
	}
	return m, nil
}

// Manifest reads that of a version. One that is missing is ErrDamaged, and fs.ErrNotExist too.
func (s *Store) Manifest(ctx context.Context, id ID) (*Manifest, error) {
	m, err := s.manifest(ctx, id)
	return m, s.wrapVersion(id, err)
}

func (s *Store) manifest(ctx context.Context, id ID) (*Manifest, error) {
	f := manifestOf(id)
	b, err := s.readRecord(ctx, f, manifestMagic)
	if err != nil {
		return nil, err
	}
	m, err := decodeManifest(b)
	switch {
	case err != nil:
		return nil, fmt.Errorf("%s is %w", f, err)
	case m.ID != id:
		return nil, damage(f.String(), fmt.Errorf("it is that of version %v", m.ID))
	}
	return m, nil
}

// EncodeParts describes parts for another rank.
func EncodeParts(parts []Part) []byte { return appendParts(nil, parts) }

// DecodeParts is the reverse of EncodeParts.
func DecodeParts(b []byte) ([]Part, error) {
	r := wire.NewReader(b)
	parts, err := readParts(&r)
	if err != nil {
		return nil, fmt.Errorf("the list of parts is %w", malformed(err))
	}
	return parts, nil
}

func appendParts(b []byte, parts []Part) []byte {
	b = wire.AppendNumbers(b, len(parts))
	for i := range parts {
		p := &parts[i]
		b = wire.AppendNumbers(appendID(b, p.ID), p.Layer, p.Rank, int(p.Sum), len(p.Chunks))
		for j := range p.Chunks {
			c := &p.Chunks[j]
			b = wire.AppendNumbers(wire.AppendText(wire.AppendText(b, c.Name), c.Type), c.Element, c.Items)
			b = wire.AppendInts(wire.AppendInts(wire.AppendInts(b, c.Shape), c.Start), c.Size)
		}
	}
	return b
}

var errFields = errors.New("its fields make no sense")

// readParts reads to the end. Lists grow as their items are read, so a count allocates nothing.
func readParts(r *wire.Reader) (parts []Part, err error) {
	total := 0
	for range r.Count() {
		p := Part{ID: readID(r), Layer: r.Below(numberLimit), Rank: r.Below(numberLimit), Sum: uint32(r.Below(1 << 32))}
		for range r.Count() {
			c := layout.Chunk{Name: r.Text(), Type: r.Text(), Element: readNumber(r), Items: readNumber(r)}
			c.Shape, c.Start, c.Size = readLengths(r), readLengths(r), readLengths(r)
			if c.Size == nil {
				return nil, errFields
			}
			p.Chunks = append(p.Chunks, c)
		}
		if p.ID.Generation == 0 {
			return nil, errFields
		}
		if total, err = addChunks(total, p.Chunks); err != nil {
			return nil, err
		}
		p.size = layout.SizeOf(p.Chunks)
		parts = append(parts, p)
	}
	if r.Err() != nil {
		return nil, errFields
	}
	return parts, nil
}

func readNumber(r *wire.Reader) int {
	n := r.Uint()
	if n > math.MaxInt {
		r.Fail()
		return 0
	}
	return int(n)
}

func readLengths(r *wire.Reader) (lengths []int) {
	for range r.Below(layout.MaxDimensions + 1) {
		lengths = append(lengths, readNumber(r))
	}
	return lengths
}

func appendID(b []byte, id ID) []byte {
	return wire.AppendNumbers(b, id.Generation, id.Epoch, id.Sequence)
}

func readID(r *wire.Reader) ID {
	return ID{r.Below(numberLimit), r.Below(numberLimit), r.Below(numberLimit)}
}

func zigzag(n int) int      { return n<<1 ^ n>>63 }
func unzigzag(u uint64) int { return int(u>>1) ^ -int(u&1) }
