package mpiexec

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/muster-ft/muster/internal/tool/launch"
	"github.com/muster-ft/muster/internal/tool/launch/binding"
)

func runFlags(name string) (long string, takesValue bool) {
	if !slices.Contains([]string{"timeout", "transport", "tag-output"}, name) {
		return "", false
	}
	return name, name != "tag-output"
}

// inFolder makes the working directory one with these files, all executable.
func inFolder(t *testing.T, files map[string]string) string {
	dir := t.TempDir()
	t.Chdir(dir)
	t.Setenv("MPIEXEC_TIMEOUT", "")
	for name, text := range files {
		if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(name, []byte(text), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func describe(line Line) string {
	words := line.RunFlags
	for _, app := range line.Apps {
		words = slices.Concat(words, []string{fmt.Sprint("| ", app.Ranks), app.Dir}, app.Env, []string{app.Program}, app.Args)
	}
	return strings.Join(strings.Fields(strings.Join(words, " ")), " ")
}

func TestCommandLines(t *testing.T) {
	dir := inFolder(t, map[string]string{
		"here": "", "bin/there": "", "tools/onpath": "", "onpath": "",
		"hosts": "# ours\nlocalhost slots=3\n127.0.0.1:2\n", "apps": "-n 1 a x\n\n-np 2 b # workers\n",
	})
	t.Setenv("PATH", dir+"/tools")
	for typed, want := range map[string]string{
		"a":                          fmt.Sprintf("--np=%d | %[1]d a", binding.Cores()),
		"-n 2 a -n 3":                "--np=2 | 2 a -n 3",
		"-np4 a":                     "--np=4 | 4 a",
		"--np=4 a":                   "--np=4 | 4 a",
		"-c 3 -- a : b":              "--np=3 | 3 a : b",
		"-ppn 5 a":                   "--np=5 | 5 a",
		"-ppn 5 -n 2 a":              "--np=2 | 2 a",
		"--map-by ppr:3:node:PE=2 a": "--np=3 | 3 a",
		"-H localhost:2,localhost a": "--np=3 | 3 a",
		"-hostfile hosts a":          "--np=5 | 5 a",
		"-configfile apps":           "--np=3 | 1 a x | 2 b",
		"-n 2 a x : b y":             "--np=3 | 2 a x | 1 b y",

		"-x A=1 -env B 2 a : -x C=3 -genv D=4 -env MUSTER_LOG info b": "--export=A=1 --export=D=4 --export=MUSTER_LOG=info --np=2 | 1 B=2 a | 1 C=3 b",
		"-n 1 --oversubscribe --allow-run-as-root --with-ft ulfm a":   "--np=1 | 1 a",
		"-n 1 -disable-auto-cleanup --mca pml ob1 --bind-to none a":   "--np=1 | 1 a",
		"-n 1 -l -timeout 5 --output-filename logs a":                 "--tag-output --timeout=5 --output-dir=logs --np=1 | 1 a",
		"-n 1 --transport shm --mca btl self,tcp a":                   "--transport=tcp --transport=shm --np=1 | 1 a",

		"-n 1 --mca btl ^tcp a":          "--transport=shm --np=1 | 1 a",
		"-n 1 --mca btl ^openib a":       "--np=1 | 1 a",
		"-n 60000 --bind-to core a":      "--np=60000 | 60000 a",
		"-n 1 here":                      "--np=1 | 1 DIR/here",
		"-n 1 onpath":                    "--np=1 | 1 DIR/tools/onpath",
		"-n 1 -path bin there":           "--np=1 | 1 DIR/bin/there",
		"-wdir bin there : -wd bin here": "--np=2 | 1 DIR/bin DIR/bin/there | 1 DIR/bin DIR/here",
	} {
		line, err := Parse(strings.Fields(typed), runFlags)
		if got := strings.ReplaceAll(describe(line), dir, "DIR"); err != nil || got != want {
			t.Errorf("%s: got %q and %v, want %q", typed, got, err, want)
		}
	}
	t.Setenv("MPIEXEC_TIMEOUT", "9")
	if line, err := Parse([]string{"-n", "1", "a"}, runFlags); err != nil || line.RunFlags[0] != "--timeout=9" {
		t.Errorf("with MPIEXEC_TIMEOUT: got %q and %v", line.RunFlags, err)
	}
}

func TestRefusals(t *testing.T) {
	inFolder(t, map[string]string{"loop": "--app loop"})
	for typed, want := range map[string]string{
		"":                             "no program",
		"a :":                          "put -- before",
		"-n":                           "lacks its value",
		"-n 0 a":                       "not a number of ranks",
		"-env A":                       "lacks its value",
		"--frobnicate a":               "has no --frobnicate",
		"--oversubscribe=1 a":          "takes no value",
		"-host elsewhere.invalid:2 a":  "docs/clusters.md",
		"-hostfile missing a":          "no such file",
		"-wdir missing a":              "not a directory",
		"--stdin 2 a":                  "rank 0",
		"-genvnone a":                  "env -i",
		"--output timestamp a":         "--tag-output",
		"--app loop":                   "only one",
		"--map-by ppr:several:node  a": "not a number of ranks",
	} {
		if _, err := Parse(strings.Fields(typed), runFlags); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", typed, err, want)
		}
	}
}

func TestOurLibraryComesFirst(t *testing.T) {
	t.Setenv("LD_LIBRARY_PATH", "")
	cfg := launch.Config{Apps: []launch.App{{Program: "a"}, {Program: "b", Env: []string{"LD_LIBRARY_PATH=/theirs"}}}}
	if err := UseLibrary(&cfg, "/ours"); err != nil {
		t.Fatal(err)
	}
	for i, want := range []string{"LD_LIBRARY_PATH=/ours", "LD_LIBRARY_PATH=/ours:/theirs"} {
		if env := cfg.Apps[i].Env; env[len(env)-1] != want {
			t.Errorf("program %d has %q, want %s last", i, env, want)
		}
	}
	if err := UseLibrary(&cfg, "/our:s"); err == nil {
		t.Error("a directory with a colon is accepted")
	}
}
