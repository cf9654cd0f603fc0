package sys

import "testing"

// FuzzStat varies the one part of the file that a process chooses: its name.
func FuzzStat(f *testing.F) {
	const fields = ") T 41 42 42 0 -1 4194304 90 0 0 0 0 0 0 0 20 0 1 0 777 5566464 224\n"
	f.Add("heat")
	f.Add("a) R 1 (b\n")
	f.Add(fields)
	f.Fuzz(func(t *testing.T, name string) {
		if got := parseStat([]byte("42 (" + name + fields)); got != (stat{state: "T", started: "777", parent: 41}) {
			t.Fatalf("the name %q gave %+v", name, got)
		}
		if got := parseStat([]byte(name)); got != (stat{}) && (got.state == "" || got.started == "") {
			t.Fatalf("the file %q gave %+v", name, got)
		}
	})
}
