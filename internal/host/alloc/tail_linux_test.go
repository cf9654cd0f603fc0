package alloc

import (
	"errors"
	"os"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/muster-ft/muster/internal/host/sys"
)

func TestATailThatCannotHavePagesGivesAnErrorAndNoSignal(t *testing.T) {
	page := os.Getpagesize()
	fd, err := CreateTailed(page, page)
	if err != nil {
		t.Fatal(err)
	}
	defer sys.CloseAll(fd)
	if _, err := MapTailed(fd, page, 2*page); err == nil {
		t.Fatal("a segment with too short a tail was mapped")
	}
	segment, err := MapTailed(fd, page, page)
	if err != nil {
		t.Fatal(err)
	}
	defer sys.Unmap(segment)
	// A page past the end of the file faults as one does that the kernel cannot provide.
	tail, err := MapTail(segment, 2*page)
	if err != nil {
		t.Fatal(err)
	}
	defer UnmapTail(tail)
	if err := Populate(tail[:page]); err != nil {
		t.Error(err)
	}
	if err := Populate(tail); !errors.Is(err, unix.EFAULT) {
		t.Errorf("got %v", err)
	}
}
