package main

import (
	"bytes"
	"cmp"
	"context"
	"embed"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

const modulePath = "github.com/muster-ft/muster"

//go:embed isolate.sh enter.sh
var scripts embed.FS

// A lab is the scratch directory in which contenders are built and run. Where the kernel allows,
// each command gets namespaces of its own: its network then leads nowhere else, and nothing outlives it.
type lab struct {
	dir          string
	module       string // the root of the checkout
	timeout      time.Duration
	verbose      bool
	notIsolating error // why namespaces are not in use
}

// A command runs in the lab's directory.
type command struct {
	args  []string
	env   []string // added to this process's
	tree  string   // the root directory to run in, if not the machine's
	hosts int      // how many network namespaces to make for its ranks
}

func newLab(ctx context.Context, timeout time.Duration, verbose bool) (*lab, error) {
	module, err := output(exec.CommandContext(ctx, "go", "list", "-f", "{{.Module.Dir}}", modulePath+"/ft"))
	if err != nil {
		return nil, fmt.Errorf("run this inside Muster's checkout: %w", err)
	}
	dir, err := os.MkdirTemp("", "muster-compare-")
	if err != nil {
		return nil, err
	}
	l := &lab{dir: dir, module: strings.TrimSpace(module), timeout: timeout, verbose: verbose}
	err = os.CopyFS(filepath.Join(dir, "twins"), os.DirFS(filepath.Join(l.module, "bench", "twins")))
	if err == nil {
		err = os.CopyFS(dir, scripts)
	}
	if err == nil {
		err = l.buildGo(ctx, "bench/stopwatch")
	}
	if err != nil {
		l.close()
		return nil, err
	}
	if _, err := l.run(ctx, command{args: []string{"true"}}); err != nil {
		l.notIsolating = err
		log.Printf("running without namespaces: %v", err)
	}
	return l, nil
}

func (l *lab) close() {
	if err := os.RemoveAll(l.dir); err != nil {
		log.Print(err)
	}
}

// buildGo leaves the module's programs in the lab. They are static, so they run in any tree.
func (l *lab) buildGo(ctx context.Context, packages ...string) error {
	build := exec.CommandContext(ctx, "go", "build", "-buildvcs=false", "-o", l.dir)
	for _, name := range packages {
		build.Args = append(build.Args, modulePath+"/"+name)
	}
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if _, err := output(build); err != nil {
		return fmt.Errorf("building %s: %w", strings.Join(packages, " and "), err)
	}
	return nil
}

// measure runs a row once on a contender.
func (l *lab) measure(ctx context.Context, r row, c contender, scale float64) ([]float64, error) {
	job := c.command(r, scale)
	job.hosts = r.hosts()
	if r.benchmark == emptyJob || r.isApplication() {
		job.args = slices.Insert(job.args, 0, "./stopwatch")
	}
	table, err := l.run(ctx, job)
	if err != nil {
		return nil, cmp.Or(ctx.Err(), err)
	}
	return r.parse(table)
}

// run returns the command's standard output.
func (l *lab) run(ctx context.Context, c command) (string, error) {
	args := c.args
	if l.notIsolating == nil {
		unshare := []string{"unshare", "--mount", "--net", "--pid", "--mount-proc", "--kill-child"}
		if os.Geteuid() != 0 {
			unshare = append(unshare, "--map-root-user")
		}
		args = slices.Concat(unshare, []string{"sh", "isolate.sh", c.tree, strconv.Itoa(c.hosts)}, args)
	} else if c.tree != "" {
		return "", fmt.Errorf("entering %s needs namespaces: %w", c.tree, l.notIsolating)
	} else if c.hosts > 0 {
		return "", fmt.Errorf("no namespaces for the ranks: %w", l.notIsolating)
	}
	if l.verbose {
		log.Print(strings.Join(slices.Concat(c.env, c.args), " "))
	}

	ctx, cancel := context.WithTimeout(ctx, l.timeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Dir = l.dir
	// A launcher that is killed cannot remove its files, so they go where close will.
	cmd.Env = slices.Concat(os.Environ(), c.env, []string{"TMPDIR=" + l.dir})
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = 3 * time.Second
	stdout, err := output(cmd)
	if err != nil && ctx.Err() == context.DeadlineExceeded {
		return "", fmt.Errorf("not finished after %v: %w", l.timeout, err)
	}
	return stdout, err
}

// output is cmd.Output with the standard error in the error's text.
func output(cmd *exec.Cmd) (string, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%w: %s", err, bytes.TrimSpace(stderr.Bytes()))
	}
	return string(stdout), nil
}
