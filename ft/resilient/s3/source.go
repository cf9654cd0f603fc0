package s3

import (
	"context"
	"io"
	"io/fs"
	"sort"
	"sync"

	"github.com/muster-ft/muster/internal/checkpoint/storage"
)

// A source lets an upload read a content where it lies, until it is closed. HTTP's goroutines outlive their request.
type source struct {
	mu     sync.RWMutex
	closed bool
	pieces [][]byte
	ends   []int64 // of each piece
}

func (s *source) add(piece []byte) {
	end := int64(len(piece))
	if len(s.ends) > 0 {
		end += s.ends[len(s.ends)-1]
	}
	s.pieces, s.ends = append(s.pieces, piece), append(s.ends, end)
}

func newSource(ctx context.Context, content storage.Content) (*source, error) {
	s := &source{}
	for piece := range content.Pieces {
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		s.add(piece)
	}
	return s, nil
}

func (s *source) ReadAt(into []byte, offset int64) (n int, err error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if s.closed {
		return 0, fs.ErrClosed
	}
	for i := sort.Search(len(s.ends), func(i int) bool { return s.ends[i] > offset }); n < len(into); i++ {
		if i == len(s.pieces) {
			return n, io.EOF
		}
		left := int(s.ends[i]-offset) - n
		n += copy(into[n:], s.pieces[i][len(s.pieces[i])-left:])
	}
	return n, nil
}

func (s *source) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
}
