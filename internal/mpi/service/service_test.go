package service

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
	for _, v := range verdicts {
		if v.Member < 0 || v.Member >= fuzzMembers || !v.Cause.Valid() {
			t.Fatalf("accepted %+v", v)
		}
	}
	return AppendVerdicts(nil, verdicts...)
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
		verdicts, err := ReadVerdicts(body, fuzzMembers)
		if err != nil {
			return
		}
		if again, err := ReadVerdicts(checkVerdicts(t, verdicts), fuzzMembers); err != nil || !slices.Equal(again, verdicts) {
			t.Fatalf("%v came back as %v, %v", verdicts, again, err)
		}
	})
}

func FuzzNotice(f *testing.F) {
	addSeeds(f, []byte{9, 0, 0, 0, 0, 0, 0, 0, 1, 3, byte(fault.Unreachable), 2, 0, 4, 'r', 'e', 's', 't'})
	f.Add(AppendNotice(nil, math.MaxUint64, nil, nil, nil))
	f.Fuzz(func(t *testing.T, body []byte) {
		m, err := ReadNotice(Revoke, body, fuzzMembers)
		if id, rest, plain := ReadPlainNotice(body); plain && (err != nil || fmt.Sprint(m) != fmt.Sprint(Notice{Kind: Revoke, Context: id, Body: rest})) {
			t.Fatalf("a plain notice of %d and %v was also read as %v, %v", id, rest, m, err)
		}
		if err != nil {
			return
		}
		if slices.ContainsFunc(m.Absent, func(rank int) bool { return rank < 0 }) {
			t.Fatalf("accepted the absent ranks %v", m.Absent)
		}
		encoded := slices.Concat(body[:contextSize], checkVerdicts(t, m.Verdicts), wire.AppendInts(nil, m.Absent), m.Body)
		if again, err := ReadNotice(Revoke, encoded, fuzzMembers); err != nil || fmt.Sprint(again) != fmt.Sprint(m) {
			t.Fatalf("%v came back as %v, %v", m, again, err)
		}
	})
}

func FuzzGoodbye(f *testing.F) {
	addSeeds(f, wire.AppendUint([]byte{1, 0, 7}, math.MaxUint64))
	f.Fuzz(func(t *testing.T, body []byte) {
		limits, err := ReadGoodbye(body)
		if err != nil {
			return
		}
		var encoded []byte
		for context, limit := range limits {
			encoded = AppendGoodbye(encoded, context, limit)
		}
		if again, err := ReadGoodbye(encoded); err != nil || !maps.Equal(again, limits) || len(encoded) > len(body) {
			t.Fatalf("%x gave %v, which came back as %v, %v", body, limits, again, err)
		}
	})
}
