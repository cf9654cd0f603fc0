package storage

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"sync"
)

const (
	// maxRequest bounds one read, so that a retry repeats little and the end of a context is seen.
	maxRequest = 8 << 20
	// maxWindow bounds what is read ahead of small ranges.
	maxWindow = 1 << 20
	// maxReaders bounds the parts whose table and window are kept.
	maxReaders = 8
)

// ReadPart fills into with a part's data from offset on. If the file is missing, short or wrong the error is
// ErrDamaged, and into holds nothing of use. Small ranges are cheapest in rising order, and with the same p.
func (s *Store) ReadPart(ctx context.Context, p *Part, offset int, into []byte) error {
	if offset < 0 || offset > p.size || len(into) > p.size-offset {
		return s.wrap(fmt.Errorf("%s has %d bytes of data, and so not %d from %d on", p.Name(), p.size, len(into), offset))
	}
	if len(into) == 0 {
		return nil
	}
	r := s.readers.take(p)
	if r == nil {
		var err error
		if r, err = s.newReader(ctx, p); err != nil {
			return s.wrap(err)
		}
	}
	if err := r.read(ctx, offset, into); err != nil {
		return s.wrap(err)
	}
	s.readers.keep(r)
	return nil
}

// VerifyPart reads all of a part.
func (s *Store) VerifyPart(ctx context.Context, p *Part) error {
	r, err := s.newReader(ctx, p)
	buffer := make([]byte, min(p.size, maxRequest))
	for offset := 0; offset < p.size && err == nil; offset += len(buffer) {
		err = r.readBlocks(ctx, offset, buffer[:min(len(buffer), p.size-offset)])
	}
	return s.wrap(err)
}

// readers are those that were used last. One that is in use is not among them.
type readers struct {
	mu   sync.Mutex
	idle []*reader
}

// take goes by the pointer, so that a manifest which is read anew has its parts checked anew.
func (rs *readers) take(p *Part) *reader {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	i := slices.IndexFunc(rs.idle, func(r *reader) bool { return r.key == p && r.part.file() == p.file() && r.part.Sum == p.Sum })
	if i < 0 {
		return nil
	}
	r := rs.idle[i]
	rs.idle = slices.Delete(rs.idle, i, i+1)
	return r
}

func (rs *readers) keep(r *reader) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if len(rs.idle) == maxReaders {
		rs.idle = slices.Delete(rs.idle, 0, 1)
	}
	rs.idle = append(rs.idle, r)
}

// A reader has a part's table, and the blocks that the last small range was in.
type reader struct {
	store  *Store
	key    *Part
	part   Part
	table  []byte
	start  int
	window []byte
}

func (s *Store) newReader(ctx context.Context, p *Part) (*reader, error) {
	r := &reader{store: s, key: p, part: *p}
	// The first read is small and checks the file's size, so that a wrong size in the manifest cannot cause a large allocation.
	first := min(p.tableSize(), blockSize)
	r.table = make([]byte, first)
	if err := r.get(ctx, p.size, r.table); err != nil {
		return nil, err
	}
	if rest := p.tableSize() - first; rest > 0 {
		r.table = append(r.table, make([]byte, rest)...)
		if err := r.get(ctx, p.size+first, r.table[first:]); err != nil {
			return nil, err
		}
	}
	if checksum(r.table) != p.Sum {
		return nil, damage(p.Name(), errors.New("its checksums are not those that the manifest expects"))
	}
	return r, nil
}

func (r *reader) get(ctx context.Context, offset int, into []byte) error {
	if len(into) == 0 {
		into = make([]byte, 1) // to learn the size
	}
	size, err := r.store.get(ctx, r.part.file(), offset, into)
	if err != nil {
		return err
	}
	return r.part.checkSize(size)
}

func (r *reader) read(ctx context.Context, offset int, into []byte) (err error) {
	for len(into) > 0 && err == nil {
		n := 0
		switch {
		case offset >= r.start && offset < r.start+len(r.window):
			n = copy(into, r.window[offset-r.start:])
		case offset%blockSize == 0 && offset+len(into) == r.part.size:
			n = min(len(into), maxRequest)
			err = r.readBlocks(ctx, offset, into[:n])
		case offset%blockSize == 0 && len(into) >= maxWindow:
			n = min(len(into)/blockSize*blockSize, maxRequest)
			err = r.readBlocks(ctx, offset, into[:n])
		default:
			err = r.moveWindow(ctx, offset, len(into))
		}
		offset, into = offset+n, into[n:]
	}
	return err
}

// moveWindow makes it longer while the ranges follow each other closely, since each request has a cost.
func (r *reader) moveWindow(ctx context.Context, offset, wanted int) error {
	start := offset / blockSize * blockSize
	length := (offset - start + wanted + blockSize - 1) / blockSize * blockSize
	if start == r.start+len(r.window) {
		length = max(length, 2*len(r.window))
	}
	length = min(length, maxWindow, r.part.size-start)
	r.start, r.window = start, slices.Grow(r.window[:0], length)[:length]
	return r.readBlocks(ctx, start, r.window)
}

// readBlocks reads whole blocks, of which the part's last may be short.
func (r *reader) readBlocks(ctx context.Context, offset int, into []byte) error {
	if err := r.get(ctx, offset, into); err != nil {
		return err
	}
	for block := range slices.Chunk(into, blockSize) {
		if checksum(block) != binary.LittleEndian.Uint32(r.table[offset/blockSize*sumSize:]) {
			return damage(r.part.Name(), fmt.Errorf("the block at byte %d has the wrong checksum", offset))
		}
		offset += blockSize
	}
	return nil
}
