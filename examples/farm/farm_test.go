package main

import (
	"crypto/sha256"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/muster-ft/muster/examples/internal/jobtest"
)

func TestMain(m *testing.M) {
	if err := jobtest.Main(m, "."); err != nil {
		log.Fatal(err)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// writeFile returns the digest of what it wrote, in hexadecimal.
func writeFile(t *testing.T, path, content string) string {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(t, os.WriteFile(path, []byte(content), 0o644))
	return fmt.Sprintf("%x", sha256.Sum256([]byte(content)))
}

// newTree makes enough files for many pages of output, and returns that output.
func newTree(t *testing.T) (dir, want string) {
	dir = t.TempDir()
	var lines strings.Builder
	for i := range os.Getpagesize() / 16 {
		path := fmt.Sprintf("%s/%03d/%05d", dir, i/50, i)
		fmt.Fprintf(&lines, "%s  %s\n", writeFile(t, path, strings.Repeat(path, i%100)), path)
	}
	return dir, lines.String()
}

func TestWorkersDie(t *testing.T) {
	dir, want := newTree(t)
	for name, victims := range map[string][]int{"none": {}, "one": {2}, "all": {1, 2, 3}} {
		for _, transport := range jobtest.Transports {
			t.Run(name+" on "+transport, func(t *testing.T) {
				t.Parallel()
				job := jobtest.Start(t, jobtest.Spec{Ranks: 4, Transport: transport, Args: []string{dir}, Watch: jobtest.Stdout})
				job.Await(dir)
				job.Kill(victims...)
				result := job.MustSucceed()
				if result.Stdout != want {
					t.Errorf("printed\n%s\nwant\n%s", result.Stdout, want)
				}
				for _, worker := range victims {
					if strings.Count(result.Stderr, fmt.Sprintf("farm: worker %d died", worker)) != 1 {
						t.Errorf("the death of worker %d was not reported once:\n%s", worker, result.Stderr)
					}
				}
			})
		}
	}
}

func TestManagerDies(t *testing.T) {
	t.Parallel()
	dir, _ := newTree(t)
	job := jobtest.Start(t, jobtest.Spec{Ranks: 3, Args: []string{dir}, Watch: jobtest.Stdout})
	job.Await(dir)
	job.Kill(managerRank)
	if result := job.Wait(); result.ExitCode == 0 || strings.Count(result.Stderr, "the manager died") != 2 {
		t.Errorf("want a failure and an error from both workers; got exit code %d and\n%s", result.ExitCode, result.Stderr)
	}
}

func TestAwkwardNames(t *testing.T) {
	dir := t.TempDir()
	want := strings.Join([]string{
		writeFile(t, dir+"/a space", "") + "  " + dir + "/a space",
		`\` + writeFile(t, dir+`/back\slash`, "1") + "  " + dir + `/back\\slash`,
		`\` + writeFile(t, dir+"/new\nline/return\r", "2") + "  " + dir + `/new\nline/return\r`,
		writeFile(t, dir+"/\xffnot utf-8", "3") + "  " + dir + "/\xffnot utf-8",
	}, "\n") + "\n"
	// Alone, with workers, and with more workers than files.
	for _, ranks := range []int{1, 2, 6} {
		t.Run(fmt.Sprint(ranks, " ranks"), func(t *testing.T) {
			t.Parallel()
			if got := jobtest.Start(t, jobtest.Spec{Ranks: ranks, Args: []string{dir}}).MustSucceed().Stdout; got != want {
				t.Errorf("printed %q, want %q", got, want)
			}
		})
	}
}

func TestUnreadableFile(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	want := writeFile(t, dir+"/readable", "text") + "  " + dir + "/readable\n"
	// Permissions do not stop root, but a path longer than PATH_MAX stops everyone.
	deep := "."
	for len(dir)+len(deep) < syscall.PathMax-250 {
		deep += "/" + strings.Repeat("d", 100)
	}
	name := strings.Repeat("f", 255)
	root, err := os.OpenRoot(dir)
	must(t, err)
	must(t, root.MkdirAll(deep, 0o755))
	must(t, root.WriteFile(deep+"/"+name, nil, 0o644))
	must(t, root.Close())

	result := jobtest.Start(t, jobtest.Spec{Ranks: 3, Args: []string{dir}}).Wait()
	if result.ExitCode == 0 || result.Stdout != want || strings.Count(result.Stderr, name) != 1 {
		t.Errorf("want a failure, one error for the file, and the other file's line; got %+v", result)
	}
}

func TestMissingDirectory(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "missing")
	result := jobtest.Start(t, jobtest.Spec{Ranks: 2, Args: []string{dir}}).Wait()
	if result.ExitCode == 0 || strings.Count(result.Stderr, dir) != 1 || strings.Contains(result.Stderr, "manager died") {
		t.Errorf("want a failure and one error that names the directory; got %+v", result)
	}
}

func TestFindFilesSpellsPathsAsFindDoes(t *testing.T) {
	t.Chdir(t.TempDir())
	writeFile(t, "dir/sub/b", "")
	writeFile(t, "dir/sub.a", "")
	must(t, os.Mkdir("empty", 0o755))
	must(t, os.Symlink("dir", "link"))
	must(t, os.Symlink("sub", "dir/link-to-directory"))
	must(t, os.Symlink("sub.a", "dir/link-to-file"))
	must(t, syscall.Mkfifo("dir/fifo", 0o644))

	for root, want := range map[string][]string{
		"dir":       {"dir/sub.a", "dir/sub/b"},
		"dir/":      {"dir/sub.a", "dir/sub/b"},
		"dir//":     {"dir//sub.a", "dir//sub/b"},
		".":         {"./dir/sub.a", "./dir/sub/b"},
		"link":      {"link/sub.a", "link/sub/b"},
		"link/":     {"link/sub.a", "link/sub/b"},
		"dir/sub.a": {"dir/sub.a"},
		"empty":     nil,
	} {
		if got := findFiles(root, func(err error) { t.Error(err) }); !slices.Equal(got, want) {
			t.Errorf("under %q: got %q, want %q", root, got, want)
		}
	}
}
