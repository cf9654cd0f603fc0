package wire

import (
	"bytes"
	"reflect"
	"strings"
	"testing"
)

func keyed(t testing.TB, r Region, label string, key []byte) Region {
	t.Helper()
	r, ok := r.WithKey(label, key)
	if !ok {
		t.Fatalf("no room for a key of %d bytes", len(key))
	}
	return r
}

func TestKeysTravelUnderTheirLabels(t *testing.T) {
	handle := bytes.Repeat([]byte{0xcd}, 64+8+16) // a CUDA IPC handle, an offset and a device's UUID
	first := keyed(t, keyed(t, RegionAt(Location{Address: 7}), "verbs", []byte("old")), "cuda", handle)
	second := keyed(t, first, "verbs", []byte("new"))

	var got Region
	encoded := AppendRegion(nil, &second)
	if err := DecodeRegion(&got, encoded); err != nil {
		t.Fatal(err)
	}
	clear(encoded) // a frame's payload is reused
	if !bytes.Equal(got.Key("cuda"), handle) || string(got.Key("verbs")) != "new" || got.Key("cud") != nil || got.location.Address != 7 {
		t.Errorf("%+v has the keys %q", got, *got.keys)
	}
	if key := first.Key("verbs"); string(key) != "old" {
		t.Errorf("an earlier copy now has the key %q", key)
	}
}

func TestKeysAreBounded(t *testing.T) {
	longest := make([]byte, 255)
	full := keyed(t, keyed(t, keyed(t, Region{}, "a", longest), "b", longest), "c", longest)
	full = keyed(t, full, "d", longest[:maxKeys-3*258-3])
	for label, key := range map[string][]byte{"": {1}, "empty": nil, "long": make([]byte, 256), strings.Repeat("x", 256): {1}} {
		if _, ok := (Region{}).WithKey(label, key); ok {
			t.Errorf("label %q took a key of %d bytes", label, len(key))
		}
	}
	if same, ok := full.WithKey("e", []byte{1}); ok || same.keys != full.keys {
		t.Error("a full region took another key")
	}
	encoded := AppendRegion(nil, &full)
	if DecodeRegion(new(Region), encoded) != nil || DecodeRegion(new(Region), append(encoded, 1, 'e', 1, 1)) == nil {
		t.Error("the decoder has another bound")
	}
}

func TestARegionWithoutKeysIsShortAndAllocatesNothing(t *testing.T) {
	for size, at := range map[int]Location{8: {Address: 1 << 47}, RegionSize: {Address: 1, Segment: 2}} {
		var body [RegionSize]byte
		var got Region
		allocations := testing.AllocsPerRun(10, func() {
			region := RegionAt(at)
			if encoded := AppendRegion(body[:0], &region); len(encoded) != size || DecodeRegion(&got, encoded) != nil || got.location != at {
				t.Errorf("%+v took %d bytes, and came back as %+v", at, len(encoded), got)
			}
		})
		if allocations > 0 {
			t.Errorf("%+v took %v allocations", at, allocations)
		}
	}
}

func FuzzRegion(f *testing.F) {
	mapped := RegionAt(Location{Address: 1 << 47, Segment: 2, Handle: 3, Offset: 4})
	for _, r := range []Region{RegionAt(Location{Address: 1 << 47}), mapped, keyed(f, keyed(f, mapped, "a", []byte{1}), "bc", []byte{2, 3})} {
		b := AppendRegion(nil, &r)
		if DecodeRegion(new(Region), b[:len(b)-1]) == nil || DecodeRegion(new(Region), append(bytes.Clone(b), 0)) == nil {
			f.Fatalf("%+v was accepted at a wrong length", r)
		}
		f.Add(b)
	}
	f.Fuzz(func(t *testing.T, b []byte) {
		var r, again Region
		if DecodeRegion(&r, b) != nil {
			return
		}
		if err := DecodeRegion(&again, AppendRegion(nil, &r)); err != nil || !reflect.DeepEqual(r, again) {
			t.Fatalf("%+v came back as %+v, %v", r, again, err)
		}
		for label := range r.labeledKeys() {
			if r.Key(string(label)) == nil {
				t.Fatalf("label %q has no key", label)
			}
		}
	})
}
