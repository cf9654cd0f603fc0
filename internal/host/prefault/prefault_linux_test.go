package prefault

import (
	"bytes"
	"sync"
	"testing"
)

func TestTheHeapKeepsWhatIsWrittenMeanwhile(t *testing.T) {
	blocks := make([][]byte, 4096)
	var writer sync.WaitGroup
	writer.Go(func() {
		for i := range blocks {
			blocks[i] = bytes.Repeat([]byte{byte(i)}, 4000)
		}
	})
	for range 20 {
		Heap()
	}
	writer.Wait()
	for i, block := range blocks {
		if bytes.Count(block, []byte{byte(i)}) != 4000 {
			t.Fatalf("block %d has changed", i)
		}
	}
}
