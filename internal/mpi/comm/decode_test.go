package comm

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"testing"

	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/base/wire"
)

const fuzzMembers = 5

func checkVerdicts(t *testing.T, verdicts []fault.Verdict) []byte {
	encoded := wire.AppendUint(nil, uint64(len(verdicts)))
	for _, v := range verdicts {
		if v.Member < 0 || v.Member >= fuzzMembers || !v.Cause.Valid() {
			t.Fatalf("accepted %+v", v)
		}
		encoded = appendVerdict(encoded, v)
	}
	return encoded
}

// addSeeds adds a good message, its prefixes, and a list whose length is a lie.
func addSeeds(f *testing.F, good []byte) {
	for end := range len(good) + 1 {
		f.Add(good[:end])
	}
	f.Add(wire.AppendUint([]byte{1}, math.MaxInt64))
}

func FuzzVerdicts(f *testing.F) {
	addSeeds(f, []byte{2, 4, byte(fault.Left), 0, byte(fault.Exited)})
	f.Add([]byte{1, fuzzMembers, byte(fault.Left)})
	f.Add([]byte{1, 0, 0})
	f.Fuzz(func(t *testing.T, body []byte) {
		r := wire.NewReader(body)
		verdicts := readVerdicts(&r, fuzzMembers)
		if r.Err() != nil {
			return
		}
		r = wire.NewReader(checkVerdicts(t, verdicts))
		if again := readVerdicts(&r, fuzzMembers); r.Err() != nil || !slices.Equal(again, verdicts) {
			t.Fatalf("%v came back as %v, %v", verdicts, again, r.Err())
		}
	})
}

func FuzzNotice(f *testing.F) {
	addSeeds(f, []byte{9, 1, 3, byte(fault.Unreachable), 2, 0, 4, 'r', 'e', 's', 't'})
	f.Add(absence(math.MaxUint64))
	f.Fuzz(func(t *testing.T, body []byte) {
		m, err := readNotice(serviceRevoke, body, fuzzMembers)
		if err != nil {
			return
		}
		if slices.ContainsFunc(m.absent, func(rank int) bool { return rank < 0 }) {
			t.Fatalf("accepted the absent ranks %v", m.absent)
		}
		encoded := slices.Concat(wire.AppendUint(nil, m.context), checkVerdicts(t, m.verdicts), wire.AppendInts(nil, m.absent), m.body)
		if again, err := readNotice(serviceRevoke, encoded, fuzzMembers); err != nil || fmt.Sprint(again) != fmt.Sprint(m) {
			t.Fatalf("%v came back as %v, %v", m, again, err)
		}
	})
}

func FuzzGoodbye(f *testing.F) {
	addSeeds(f, wire.AppendUint([]byte{1, 0, 7}, math.MaxUint64))
	f.Fuzz(func(t *testing.T, body []byte) {
		limits, err := readGoodbye(body)
		if err != nil {
			return
		}
		var encoded []byte
		for context, limit := range limits {
			encoded = wire.AppendUint(wire.AppendUint(encoded, context), limit)
		}
		if again, err := readGoodbye(encoded); err != nil || !maps.Equal(again, limits) || len(encoded) > len(body) {
			t.Fatalf("%x gave %v, which came back as %v, %v", body, limits, again, err)
		}
	})
}
