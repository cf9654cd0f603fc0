package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/muster-ft/muster/ft"
)

const exploredArgument = "as-explored-rank"

func init() {
	if len(os.Args) == 3 && os.Args[1] == exploredArgument {
		if err := sumParts(os.Args[2]); err != nil {
			fmt.Fprintln(os.Stderr, "error:", err)
			os.Exit(9)
		}
		syscall.Exit(0)
	}
}

// sumParts shares out the numbers up to 6, and adds them. It recovers from a death, unless it is given a flaw.
func sumParts(flaw string) error {
	ctx := context.Background()
	job, err := ft.Init(ctx)
	if err != nil {
		return err
	}
	for c, parts := job.World(), job.World().Size(); ; {
		sum := 0
		for n := 1 + c.Rank(); n <= 6; n += parts {
			sum += n
		}
		var ok uint64
		if c.Allreduce(ctx, ft.Value(&sum), ft.Value(&sum), ft.Sum) == nil {
			ok = 1
		} else {
			_ = c.Revoke()
		}
		ok, err = c.Agree(ctx, ok)
		if ok == 1 && err == nil {
			if c.Rank() == 0 && (flaw != "only 0 prints" || job.World().Rank() == 0) {
				fmt.Println("sum", sum)
			}
			return job.Close(ctx)
		}
		if c, err = c.Shrink(ctx); err != nil {
			return err
		}
		switch {
		case flaw == "hangs":
			_ = os.WriteFile(filepath.Join(os.Getenv(notesVariable), "pid"), []byte(strconv.Itoa(os.Getpid())), 0o600)
			time.Sleep(time.Hour)
		case flaw == "crashes" && c.Rank() == 1:
			return os.ErrInvalid
		case flaw != "forgets":
			parts = c.Size()
		}
	}
}

func explored(flaw string) []string { return []string{os.Args[0], exploredArgument, flaw} }

// wrapped has a shell run a command before each rank of a sound program.
func wrapped(command string) []string {
	return append([]string{"sh", "-c", command + `; exec "$@"`, "sh"}, explored("none")...)
}

func exploration(t *testing.T, flags string, program ...string) *watched {
	w := prepare(t, flags, program...)
	w.Args[1] = "explore"
	return w
}

func TestExplore(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		flags   string
		program []string
		status  int
		said    []string
	}{
		"survives":  {"-n 2", explored("none"), 0, []string{"sends 4 messages", "6 passed, 0 failed, 0 not reached, 0 not tried."}},
		"late":      {"-n 2 --ranks 0 --keep-going", explored("only 0 prints"), 1, []string{"Failed: 0@0 0@1\n", "to know: 0@2\n"}},
		"sample":    {"--sample 2 --seed 7 mpirun -np 3 --mca btl tcp", explored("none"), 0, []string{"--seed 7", "2 passed, 0 failed"}},
		"strict":    {"-n 2 --strict --ranks 0 --messages 2-", explored("only 0 prints"), 1, []string{"FAIL 0@2", `no rank printed "sum 21"`}},
		"forgets":   {"-n 2 --ranks 1", explored("forgets"), 1, []string{`rank 0 printed "sum 9"`, "explore --at 1@0 -n 2", "1 failed, 0 not reached, 2 not tried"}},
		"goes on":   {"-n 2 --keep-going --messages 0", explored("forgets"), 1, []string{"Failed: 0@0 1@0\n"}},
		"replay":    {"--at 1@1 -n 2 --ranks 0", explored("forgets"), 1, []string{"[0] sum 9", "killed by SIGKILL", "rank 1 was killed after its message 1"}},
		"crashes":   {"-n 3 --at 0@0", explored("crashes"), 1, []string{"rank 2 ended without Close", "[2, stderr] error"}},
		"spare":     {"-n 2 --spares 1 --messages 0", explored("none"), 0, []string{"2 of its 6 kill points", "2 passed"}},
		"unreached": {"-n 2 --at 1@99", explored("none"), 1, []string{"0 passed, 0 failed, 1 not reached", "nothing was tested"}},
		"fails":     {"-n 2", wrapped("echo no mesh >&2; exit 3"), 1, []string{"no mesh", "without faults fails: the job's exit status is 3"}},
		"hasty":     {"-n 2 --timeout 1ms", explored("hangs"), 1, []string{"sends 4 messages", "FAIL 0@0"}},
		"varies":    {"-n 2", wrapped("echo pid $$"), 1, []string{"does not repeat itself", `printed "pid `}},
		"ignored":   {"-n 2 --at 0@0 --ignore ^pid", wrapped("echo pid $$"), 0, []string{"1 passed"}},
		"stranger":  {"-n 2", []string{"true"}, 1, []string{"no process joined the job"}},
		"silent":    {"-n 1", explored("none"), 1, []string{"no message"}},
		"no point":  {"-n 2 --ranks 5", explored("none"), 1, []string{"none of the 6 kill points"}},
		"bad range": {"-n 2 --messages 5-2", explored("none"), 2, []string{`--messages: "5-2" is not`}},
		"bad point": {"-n 2 --at 1", explored("none"), 2, []string{"RANK@MESSAGE"}},
		"bad flag":  {"-n 2 --smaple 3", explored("none"), 2, []string{"muster explore has no --smaple"}},
		"bucket":    {"-n 2 --checkpoints s3://bucket/x", explored("none"), 2, []string{"give --checkpoints a directory"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			exploration(t, c.flags, c.program...).begin().ends(c.status, c.said...)
		})
	}
}

// On a slow machine the limit may come before the ranks have joined, so the report need not name one.
func TestExploreReportsAHang(t *testing.T) {
	t.Parallel()
	kept := t.TempDir()
	exploration(t, "-n 2 --timeout 2s --output-dir "+kept, explored("hangs")...).begin().ends(1, "FAIL 0@0", "the job hangs: ", "after 2s")
	_, err := os.Stat(filepath.Join(kept, "0@0", "rank-1.err"))
	succeed(t, err)
}

func TestExploreLeavesNoProcessAfterCtrlC(t *testing.T) {
	t.Parallel()
	for said, program := range map[string][]string{
		"0 not reached, 6 not tried": explored("hangs"),
		"interrupted":                append([]string{"--reset", "sleep 3600 & echo $! >$" + notesVariable + "/pid; wait"}, explored("none")...),
	} {
		w := exploration(t, "-n 2 --timeout 1h", program...).begin()
		var pid int
		waitUntil(t, "a process hangs", func() bool {
			text, _ := os.ReadFile(filepath.Join(w.notes, "pid"))
			pid, _ = strconv.Atoi(strings.TrimSpace(string(text)))
			return pid != 0
		})
		w.signal(syscall.SIGINT)
		w.ends(130, said)
		awaitState(t, "XZ", pid)
	}
}

func TestExploredRunsStartAlike(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	succeed(t, os.WriteFile(filepath.Join(dir, "input"), []byte("first\n"), 0o600))
	input, err := os.Open(filepath.Join(dir, "input"))
	succeed(t, err)
	defer func() { _ = input.Close() }()
	const script = `if [ $MUSTER_RANK = 0 ]; then grep -q first && test -e $MUSTER_CHECKPOINTS/input && mkdir $MUSTER_CHECKPOINTS/new own || exit 3; fi`
	w := exploration(t, "-n 2 --at 1@0 --checkpoints "+dir, append([]string{"--reset", "rm -rf own"}, wrapped(script)...)...)
	w.Stdin, w.Dir = input, w.notes
	w.begin().ends(0, "1 passed")
	if files, _ := filepath.Glob(dir + "/*"); len(files) != 1 {
		t.Errorf("the user's checkpoints have become %s", strings.Join(files, " "))
	}
}

func TestAKillPointNeedsNoExplorer(t *testing.T) {
	t.Parallel()
	prepare(t, "-n 2 -x MUSTER_KILL_AT=1@1", explored("none")...).begin().ends(0, "rank 1 failed: killed by SIGKILL", "sum 21")
}
