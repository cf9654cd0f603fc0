package datatype

import (
	"bytes"
	"testing"
)

func TestCopyBulkIsCopyAtEveryLengthAndAlignment(t *testing.T) {
	source := make([]byte, 1<<20+64)
	for i := range source {
		source[i] = byte(i%251 + 1)
	}
	for _, n := range []int{0, 1, 2047, 2048, 2049, 16 << 10, 1 << 20, 1<<20 + 1} {
		for _, shift := range []int{0, 1, 7, 33} {
			got, want := make([]byte, n+64), make([]byte, n+64)
			copy(want[shift:][:n], source[3:])
			if moved := CopyBulk(got[shift:][:n], source[3:]); moved != n || !bytes.Equal(got, want) {
				t.Fatalf("%d bytes at offset %d: moved %d, or the wrong ones", n, shift, moved)
			}
			if moved := CopyBulk(got, got); moved != len(got) || !bytes.Equal(got, want) {
				t.Fatalf("%d bytes changed when copied onto themselves", len(got))
			}
		}
	}
}
