package storage

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
)

// A record is a small file: a header that every format keeps, a body, and a checksum of the body.
const (
	format     = 1
	magicSize  = 8
	sumSize    = 4
	headerSize = magicSize + 4 + sumSize
	// maxRecord is room for a million ranks with twenty arrays each.
	maxRecord = 1 << 30

	manifestMagic = "MUSTERCM"
	holderMagic   = "MUSTERCH"
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func checksum(b []byte) uint32 { return crc32.Checksum(b, castagnoli) }

func encodeRecord(magic string, body []byte) []byte {
	b := binary.LittleEndian.AppendUint32([]byte(magic), format)
	b = binary.LittleEndian.AppendUint32(b, checksum(b))
	return binary.LittleEndian.AppendUint32(append(b, body...), checksum(body))
}

// malformed is damage to a file whose name the caller adds.
func malformed(cause error) error { return fmt.Errorf("%w: %w", ErrDamaged, cause) }

// checkHeader tells a later format from damage by the header's own checksum.
func checkHeader(magic string, b []byte) error {
	switch {
	case len(b) < headerSize:
		return malformed(fmt.Errorf("it has only %d bytes", len(b)))
	case string(b[:magicSize]) != magic || binary.LittleEndian.Uint32(b[headerSize-sumSize:]) != checksum(b[:headerSize-sumSize]):
		return malformed(errors.New("its header is wrong"))
	}
	switch version := binary.LittleEndian.Uint32(b[magicSize:]); {
	case version > format:
		return fmt.Errorf("%w: it has format %d, and this release of Muster reads up to %d", ErrLaterFormat, version, format)
	case version < 1:
		return malformed(errors.New("it has format 0"))
	}
	return nil
}

func decodeRecord(magic string, b []byte) (body []byte, err error) {
	if err := checkHeader(magic, b); err != nil {
		return nil, err
	}
	end := len(b) - sumSize
	if end < headerSize || binary.LittleEndian.Uint32(b[end:]) != checksum(b[headerSize:end]) {
		return nil, malformed(errors.New("its checksum is wrong"))
	}
	return b[headerSize:end], nil
}

// readRecord returns a file's bytes. Of one that has not the header of this format, it returns only the first.
func (s *Store) readRecord(ctx context.Context, f file, magic string) ([]byte, error) {
	b := make([]byte, 4<<10)
	size, err := s.get(ctx, f, 0, b)
	switch first := len(b); {
	case err != nil:
		return nil, err
	case size <= first:
		return b[:size], nil
	case checkHeader(magic, b) != nil:
		return b, nil
	case size > maxRecord:
		return nil, damage(f.String(), fmt.Errorf("it has %d bytes, and the limit is %d", size, maxRecord))
	default:
		b = slices.Grow(b, size-first)[:size]
		_, err = s.get(ctx, f, first, b[first:])
		return b, err
	}
}
