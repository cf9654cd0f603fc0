package main

import (
	"encoding/json"
	"errors"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/muster-ft/muster/internal/testing/etcdtest"
	"github.com/muster-ft/muster/internal/tool/status"
)

// runStatus sees no job but those under temp, and those that env and args name.
func runStatus(t *testing.T, temp string, env []string, args ...string) (output string, code int) {
	cmd := exec.CommandContext(t.Context(), os.Args[0], append([]string{"status"}, args...)...)
	cmd.Args[0], cmd.Env = launcherName, append([]string{"TMPDIR=" + temp, "GORACE=atexit_sleep_ms=0"}, env...)
	text, _ := cmd.CombinedOutput()
	return string(text), cmd.ProcessState.ExitCode()
}

// startIdleJob launches two ranks that never join, and returns the job's name once status lists it.
func startIdleJob(t *testing.T, temp string, flags ...string) string {
	cmd := launcher(t, append(flags, "-n", "2", "sleep", "60")...)
	cmd.Env = append(cmd.Env, "TMPDIR="+temp)
	succeed(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Signal(syscall.SIGTERM)
		_ = cmd.Wait()
	})
	var jobs []status.Job
	waitUntil(t, "status lists the job", func() bool {
		output, _ := runStatus(t, temp, nil, append(flags, "--json")...)
		return json.Unmarshal([]byte(output), &jobs) == nil && len(jobs) == 1
	})
	return jobs[0].Name
}

func TestStatusFindsLaunchers(t *testing.T) {
	t.Parallel()
	temp := filepath.Join(t.TempDir(), strings.Repeat("long, [odd] ", 10))
	succeed(t, os.MkdirAll(filepath.Join(temp, "muster-run-crashed", "etcd1"), 0o700))
	name := startIdleJob(t, temp)
	for _, args := range [][]string{nil, {name}} {
		if output, code := runStatus(t, temp, nil, args...); code != 0 || !strings.HasPrefix(output, "Job "+name+": forming, size 2, 2 missing\n") {
			t.Errorf("%v: got status %d and %q", args, code, output)
		}
	}
}

func TestStatusFindsAnExternalEtcd(t *testing.T) {
	t.Parallel()
	temp, endpoint := t.TempDir(), etcdtest.Start(t).Endpoints[0]
	name := startIdleJob(t, temp, "--etcd", endpoint)
	for _, variable := range []string{"MUSTER_ETCD", "ETCDCTL_ENDPOINTS"} {
		if output, code := runStatus(t, temp, []string{variable + "= " + endpoint + ","}); code != 0 || !strings.Contains(output, name) {
			t.Errorf("%s: got status %d and %q", variable, code, output)
		}
	}
}

func TestStatusWithNothingToShow(t *testing.T) {
	t.Parallel()
	for args, want := range map[string]struct {
		code int
		text string
	}{
		"":            {0, "There is no job"},
		"--json":      {0, "[]\n"},
		"heat":        {1, `no job "heat"`},
		"a b":         {2, `"b"`},
		"--etcd ,":    {2, "--etcd"},
		"--wait soon": {2, "--wait"},
	} {
		if output, code := runStatus(t, t.TempDir(), nil, strings.Fields(args)...); code != want.code || !strings.Contains(output, want.text) {
			t.Errorf("%s: got status %d and %q, want %+v", args, code, output, want)
		}
	}
}

func TestStatusPassesOverALauncherThatEndsWhileItIsAsked(t *testing.T) {
	t.Parallel()
	temp := t.TempDir()
	home := filepath.Join(temp, "muster-run-ending", "etcd1")
	succeed(t, os.MkdirAll(home, 0o700))
	// The link keeps the socket's path short.
	short, err := os.MkdirTemp("", "muster-link-")
	succeed(t, err)
	t.Cleanup(func() { succeed(t, os.RemoveAll(short)) })
	succeed(t, os.Symlink(home, filepath.Join(short, "home")))
	listener, err := net.Listen("unix", filepath.Join(short, "home", "sock"))
	succeed(t, err)
	found := make(chan error, 1)
	go func() {
		conn, err := listener.Accept()
		if err == nil {
			err = errors.Join(conn.Close(), listener.Close())
		}
		found <- err
	}()
	if output, code := runStatus(t, temp, nil, "--json"); code != 0 || output != "[]\n" {
		t.Errorf("got status %d and %q", code, output)
	}
	_ = listener.Close() // in case it was never found
	succeed(t, <-found)
}
