package storage

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"strconv"
)

// An ID orders versions. Generation counts the jobs that have claimed the place, from 1.
type ID struct{ Generation, Epoch, Sequence int }

// Compare is negative if id is the older.
func (id ID) Compare(other ID) int {
	return cmp.Or(cmp.Compare(id.Generation, other.Generation), cmp.Compare(id.Epoch, other.Epoch), cmp.Compare(id.Sequence, other.Sequence))
}

// String is the name that users see, and that the version's files have.
func (id ID) String() string { return fmt.Sprintf("%d.%d.%d", id.Generation, id.Epoch, id.Sequence) }

// numberLimit is above every number in a name.
const numberLimit = math.MaxInt64 / 2

type kind int

const (
	claimFile kind = iota
	releaseFile
	heartbeatFile
	partFile
	manifestFile
	receiptFile
)

// A file is what a name says. Numbers that its kind lacks are zero.
type file struct {
	kind              kind
	id                ID
	layer, rank, slot int
}

func claimOf(generation int) file   { return file{kind: claimFile, id: ID{Generation: generation}} }
func releaseOf(generation int) file { return file{kind: releaseFile, id: ID{Generation: generation}} }
func manifestOf(id ID) file         { return file{kind: manifestFile, id: id} }
func receiptOf(id ID) file          { return file{kind: receiptFile, id: id} }

func (f file) String() string {
	switch f.kind {
	case claimFile:
		return fmt.Sprintf("muster-%d.claim", f.id.Generation)
	case releaseFile:
		return fmt.Sprintf("muster-%d.released", f.id.Generation)
	case heartbeatFile:
		return fmt.Sprintf("muster-%d.%d-%d.heartbeat", f.id.Generation, f.id.Epoch, f.slot)
	case partFile:
		return fmt.Sprintf("muster-%v-%d-%d.part", f.id, f.layer, f.rank)
	case receiptFile:
		return fmt.Sprintf("muster-%v.committed", f.id)
	}
	return fmt.Sprintf("muster-%v.manifest", f.id)
}

// check refuses numbers that would give a name which is not read back as ours.
func (f file) check() error {
	if _, ours := parseName(f.String()); !ours {
		return fmt.Errorf("a number in the name %s is out of range", f)
	}
	return nil
}

// Temporary returns the name of a temporary file that is to become name. token has 26 or more characters of base 32.
func Temporary(name, token string) string { return name + "." + token + ".tmp" }

var (
	namePattern = regexp.MustCompile(`^(muster-(\d+)(?:\.(\d+))?(?:\.(\d+))?(?:-(\d+))?(?:-(\d+))?\.([a-z]+))(\.[A-Z2-7]{26,}\.tmp)?$`)
	kinds       = map[string]kind{
		"claim": claimFile, "released": releaseFile, "heartbeat": heartbeatFile, "part": partFile, "manifest": manifestFile,
		"committed": receiptFile,
	}
)

// A stored file is one of ours that a listing shows.
type stored struct {
	file
	name      string
	size      int
	temporary bool
}

// parseName accepts only the very names that this package writes.
func parseName(name string) (s stored, ours bool) {
	match := namePattern.FindStringSubmatch(name)
	if match == nil {
		return stored{}, false
	}
	s = stored{file: file{kind: kinds[match[7]]}, name: name, temporary: match[8] != ""}
	fourth := &s.layer
	if s.kind == heartbeatFile {
		fourth = &s.slot
	}
	for i, field := range []*int{&s.id.Generation, &s.id.Epoch, &s.id.Sequence, fourth, &s.rank} {
		n, err := strconv.Atoi(cmp.Or(match[2+i], "0"))
		if err != nil || n >= numberLimit {
			return stored{}, false
		}
		*field = n
	}
	return s, s.id.Generation >= 1 && s.String() == match[1]
}
