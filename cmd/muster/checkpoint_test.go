package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/muster-ft/muster/cmd/muster/internal/catalog"
	"github.com/muster-ft/muster/internal/checkpoint/storage"
	"github.com/muster-ft/muster/internal/testing/s3test"
)

// storedCheckpoints returns a directory with two versions, and the same two in run-2.
func storedCheckpoints(t *testing.T) string {
	dir, sample := t.TempDir(), os.DirFS("../../internal/checkpoint/storage/testdata/format1")
	succeed(t, os.CopyFS(dir, sample))
	succeed(t, os.CopyFS(filepath.Join(dir, "run-2"), sample))
	return dir
}

// wantAnswer runs `muster checkpoint`, and matches patterns against its output and then its error.
func wantAnswer(t *testing.T, args []string, fails bool, patterns ...string) {
	t.Helper()
	got, err := answerTo(append([]string{"checkpoint"}, args...)...)
	if err != nil {
		got += err.Error()
	}
	for _, pattern := range patterns {
		if (err != nil) != fails || !regexp.MustCompile(pattern).MatchString(got) {
			t.Errorf("%q gave %v, want %q in:\n%s", args, err, pattern, got)
		}
	}
}

func TestCheckpointList(t *testing.T) {
	dir := storedCheckpoints(t)
	wantAnswer(t, []string{"list", dir}, false,
		`\n2.1.300 +-7 +2 +2023-11-1.* 70 KiB\n2.0.0 `, `/run-2\nVERSION`, `"grid" +f64 +\[4 50 100\] +70 KiB\n`,
		`"mesh" +\{0:i32,8:\[3\]f64;32\} +\[1099511627778\] +64 B +constant\n`, regexp.QuoteMeta(`"\x00\xff/../\n"`))
	t.Setenv("MUSTER_CHECKPOINTS", dir)
	text, err := answerTo("checkpoint", "list", "--json")
	succeed(t, err)
	var places []catalog.Place
	if succeed(t, json.Unmarshal([]byte(text), &places)); len(places) != 2 || places[1].Versions[0].Step != -7 {
		t.Errorf("got %s", text)
	}
	t.Setenv("MUSTER_CHECKPOINTS", "")
	wantAnswer(t, []string{"list", dir + "/typo"}, false, "There is no checkpoint in .*typo")
	wantAnswer(t, []string{"list", "--json", dir + "/typo"}, false, `^\[\]\n$`)
	wantAnswer(t, []string{"list"}, true, "takes one directory")
	wantAnswer(t, []string{"list", dir, dir}, true, "takes one directory")
	wantAnswer(t, []string{dir}, true, "list or verify")
}

func TestCheckpointVerify(t *testing.T) {
	dir := storedCheckpoints(t)
	wantAnswer(t, []string{"verify", dir}, false, `(?s)( ok\n.*){4}`)
	wantAnswer(t, []string{"verify", dir + "/typo"}, true, "no checkpoint in .*typo")

	part := filepath.Join(dir, "run-2", "muster-2.1.300-0-0.part")
	content, err := os.ReadFile(part)
	succeed(t, err)
	content[70000] ^= 1
	succeed(t, os.WriteFile(part, content, 0o600))
	succeed(t, os.Remove(filepath.Join(dir, "run-2", "muster-2.1.300-0-1.part")))
	succeed(t, os.Truncate(filepath.Join(dir, "muster-2.0.0.manifest"), 30))
	wantAnswer(t, []string{"verify", dir}, true, "2 of 4 versions",
		"version 2.0.0: muster-2.0.0.manifest is damaged",
		"version 2.1.300: muster-2.1.300-0-0.part is damaged: the block at byte 65536",
		"version 2.1.300: muster-2.1.300-0-1.part is damaged")
	wantAnswer(t, []string{"verify", "--json", dir}, true, `"faults": \[`, `"verified": true`)
	wantAnswer(t, []string{"list", dir}, false, "muster-2.0.0.manifest is damaged")
}

func TestCheckpointReadsABucket(t *testing.T) {
	s3test.Start(t)
	location := "s3://" + s3test.Bucket + "/heat"
	store, err := storage.Open(location)
	succeed(t, err)
	succeed(t, store.Sub("run-2").Commit(t.Context(), &storage.Manifest{ID: storage.ID{Generation: 1}, Step: 42}))
	wantAnswer(t, []string{"verify", location}, false, location+`/run-2\n.*\n1.0.0 +42 .* ok`)
	wantAnswer(t, []string{"list", "s3://missing"}, true, "NoSuchBucket")
}

func TestRanksAreToldOfCheckpoints(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ before, flags, want string }{
		{"", "", "<||>"},
		{"", "--checkpoints saved --checkpoint-every 1m30", "</saved|1m30s|error>"},
		{"MUSTER_CHECKPOINTS=saved", "", "</saved||error>"},
		{"MUSTER_CHECKPOINTS=saved", "--checkpoints off", "<off||>"},
		{"MUSTER_LOG=off", "-x MUSTER_CHECKPOINTS=s3://bucket/a", "<s3://bucket/a||off>"},
		{"HOME=/home/me", "--checkpoints=~/saved -x MUSTER_LOG=info", "</home/me/saved||info>"},
	} {
		setup := "cd /; export MUSTER_CHECKPOINTS= MUSTER_CHECKPOINT_EVERY= MUSTER_LOG= " + c.before
		prepare(t, strings.TrimSpace("-n 1 "+c.flags), "sh", "-c", `echo "<$MUSTER_CHECKPOINTS|$MUSTER_CHECKPOINT_EVERY|$MUSTER_LOG>"`).
			under(setup).begin().ends(0, c.want)
	}
	prepare(t, "-n 1 --checkpoints 0 true").begin().ends(0, "nothing is stored", "./0")
	prepare(t, "-n 1 --checkpoints= true").begin().ends(2, "--checkpoints: no directory")
	prepare(t, "-n 1 --checkpoint-every often true").begin().ends(2, "--checkpoint-every", "such as 3s")
}
