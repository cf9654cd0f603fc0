package resilient

import "testing"

func TestAStoreReusesMemoryThatNobodyIsWriting(t *testing.T) {
	// A slow write holds on to one version in so many.
	for writeEvery, want := range map[int]int{100: 2, 3: 3} {
		var s store
		var written *segment
		seen := map[*byte]bool{}
		for sequence := 1; sequence < 20; sequence++ {
			made := s.provide([]int{800})[0]
			if seen[&made.data[0]] = true; written != nil && &made.data[0] == &written.data[0] {
				t.Fatalf("version %d has the memory that is being written", sequence)
			}
			v := &version{id: versionID{0, sequence}, layers: [layerCount]*layer{{segments: map[int]*segment{0: made}}}}
			s.add(v)
			if s.keepOnly(v.id); sequence%writeEvery == 0 {
				if retain(made); written != nil {
					s.release(written)
				}
				written = made
			}
		}
		if len(seen) != want {
			t.Errorf("the versions took %d buffers, want %d", len(seen), want)
		}
	}
}
