package launch

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestEnvironment(t *testing.T) {
	t.Setenv("MUSTER_RANK", "9")
	t.Setenv("MUSTER_INTERFACES", "")
	cfg := shell(2, `echo "$MUSTER_RANK/$MUSTER_SIZE $MUSTER_TRANSPORTS $MUSTER_LEASE_TTL $MUSTER_INTERFACES $EXTRA"`)
	cfg.Transports, cfg.LeaseTTL, cfg.Env = []string{"shm", "tcp"}, 2*time.Second, []string{"EXTRA=a=b"}
	start(t, cfg).wantExit(0).await("1/2 shm,tcp 2s lo a=b\n")
	t.Setenv("MUSTER_INTERFACES", "127.0.0.0/8")
	start(t, cfg).wantExit(0).await("0/2 shm,tcp 2s 127.0.0.0/8 a=b\n")
}

func TestOnlyRankZeroReadsStandardInput(t *testing.T) {
	t.Parallel()
	cfg := Config{Ranks: 3, Program: "cat", Stdin: strings.NewReader("one\ntwo"), TagOutput: true}
	if got := start(t, cfg).wantExit(0).stdout.String(); got != "[0] one\n[0] two" {
		t.Fatalf("got %q", got)
	}
}

func TestLinesStayWhole(t *testing.T) {
	t.Parallel()
	const script = `for i in $(seq 300); do printf "<$MUSTER_RANK"; printf "$MUSTER_RANK>\n"; done
		head -c 200000 /dev/zero | tr '\0' $MUSTER_RANK; echo; printf end$MUSTER_RANK`
	got := strings.Split(start(t, shell(3, script)).wantExit(0).stdout.String(), "\n")
	var want []string
	for _, rank := range []string{"0", "1", "2"} {
		want = append(want, slices.Repeat([]string{"<" + rank + rank + ">"}, 300)...)
		want = append(want, strings.Repeat(rank, 200000), "end"+rank)
	}
	slices.Sort(got)
	slices.Sort(want)
	if !slices.Equal(got, want) {
		t.Fatalf("got %d lines, want %d whole ones", len(got), len(want))
	}
}

func TestOutputWithoutLinesPassesUnchanged(t *testing.T) {
	t.Parallel()
	if got := start(t, shell(1, "head -c 3000000 /dev/zero")).wantExit(0).stdout.String(); got != string(make([]byte, 3000000)) {
		t.Fatalf("got %d bytes", len(got))
	}
}

func TestPrograms(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	for name, text := range map[string]string{
		"go.mod":         "module example.com/m\n",
		"hello/hello.go": "package main\nfunc main() { print(\"built\") }\n",
		"broken/main.go": "package main\nfunc main() { oops() }\n",
		"library/lib.go": "package library\n",
		"notes.txt":      "",
		"garbage":        "neither a script nor a binary",
	} {
		path := filepath.Join(dir, name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o700))
		must(t, os.WriteFile(path, []byte(text), 0o600))
	}
	must(t, os.Chmod(filepath.Join(dir, "garbage"), 0o700))
	run := func(name string) *launched { return start(t, Config{Ranks: 1, Program: filepath.Join(dir, name)}) }

	for _, name := range []string{"hello", "hello/hello.go"} {
		if got := run(name).wantExit(0).stderr.String(); got != "built" {
			t.Errorf("%s printed %q", name, got)
		}
	}
	run("broken").wantError(ExitFailed, "undefined: oops")
	run("library").wantError(ExitFailed, "not a main package")
	run("garbage").wantError(ExitFailed, "as rank 0: exec format error")
	run("notes.txt").wantError(ExitNoProgram, "not executable")
	run("absent").wantError(ExitNoProgram, "no such program")
}

func TestImportPathsAreToldFromMissingFiles(t *testing.T) {
	for name, want := range map[string]bool{
		"example.com/solver": true, "./solver": false, "../a/b": false, "/opt/a.b/c": false, "a.out": false, "bin/a": false,
	} {
		if isImportPath(name) != want {
			t.Errorf("isImportPath(%q) is %v", name, !want)
		}
	}
}
