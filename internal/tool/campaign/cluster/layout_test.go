package cluster

import (
	"bytes"
	"flag"
	"os"
	"slices"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "write docker-compose.yml")

func TestTheComposeFileIsTheTemplates(t *testing.T) {
	const path = "../../../../docker-compose.yml"
	var want bytes.Buffer
	byHand := composition{
		Layout: Layout{Ranks: Standard.Ranks}, Image: "${MUSTER_IMAGE:-muster}", Context: "./deploy",
		Command: []string{rankPath, "${MUSTER_RANK_MODE:-demo}"},
	}
	if err := byHand.write(&want); err != nil {
		t.Fatal(err)
	}
	if *update {
		if err := os.WriteFile(path, want.Bytes(), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	if got, err := os.ReadFile(path); err != nil || !bytes.Equal(got, want.Bytes()) {
		t.Errorf("%s is out of date (%v): run this test with -update", path, err)
	}
}

func TestRanksAreDealtToMachinesInTurn(t *testing.T) {
	l := Layout{Ranks: 5, Machines: 2}
	if got := l.Neighbours(2); !slices.Equal(got, []int{0, 2, 4}) || l.MachineOf(2) != l.MachineOf(0) || l.MachineOf(2) == l.MachineOf(3) {
		t.Errorf("rank 2 is on %s with ranks %v", l.MachineOf(2), got)
	}
}

func TestLibrariesAreFoundInWhatLddPrints(t *testing.T) {
	files := contents{}
	err := files.addLibraries("\tlinux-vdso.so.1 (0x01)\n\tlibc.so.6 => /my libs/libc.so.6 (0x02)\n\t/lib64/ld.so.2 (0x03)\n")
	if err != nil || len(files) != 2 || files["/libraries/libc.so.6"] != "/my libs/libc.so.6" || files["/lib64/ld.so.2"] != "/lib64/ld.so.2" {
		t.Errorf("got %v and %v", files, err)
	}
	if err := files.addLibraries("\tlibblas.so.3 => not found\n"); err == nil || !strings.Contains(err.Error(), "libblas.so.3") {
		t.Errorf("a missing library gives %v", err)
	}
}
