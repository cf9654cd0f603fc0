package status

import (
	"context"
	"errors"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// NameFile, in a launcher's directory, holds the name that its job was given. Without one the directory tells.
const NameFile = "job"

// Launcher is the private etcd of a `muster run`.
type Launcher struct {
	Job, Endpoint string
	home          *os.File // the endpoint may lead through it
}

// Address is an endpoint that outlasts Close, if its path is short enough for a socket.
func (l Launcher) Address() string {
	return (&url.URL{Scheme: "unix", Path: filepath.Join(l.home.Name(), "sock")}).String()
}

// Close makes the endpoint invalid.
func (l Launcher) Close() { _ = l.home.Close() }

// listens reports false once the launcher has ended.
func (l Launcher) listens() bool {
	conn, err := net.DialTimeout("unix", filepath.Join(shortPath(l.home), "sock"), time.Second)
	if err == nil {
		_ = conn.Close()
	}
	// A frozen launcher's backlog fills up.
	return err == nil || errors.Is(err, syscall.EAGAIN)
}

// While runs look with a context that ends with the launcher, whose etcd a client would go on waiting for. A
// launcher that has ended is no error: its job is just no longer there.
func (l Launcher) While(ctx context.Context, look func(context.Context) error) error {
	const lookEvery = 100 * time.Millisecond
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	result := make(chan error, 1)
	go func() { result <- look(ctx) }()
	for tick := time.Tick(lookEvery); ; {
		select {
		case err := <-result:
			if err != nil && !l.listens() {
				return nil
			}
			return err
		case <-tick:
			if !l.listens() {
				cancel()
			}
		}
	}
}

// Launchers finds this user's, by the directories that they keep under the temporary one.
func Launchers() []Launcher {
	var found []Launcher
	temp, _ := filepath.Abs(os.TempDir()) // without one, there is nothing to find
	for _, job := range ownDirectories(temp, "muster-run-") {
		for _, dir := range ownDirectories(job, "etcd") {
			home, err := os.Open(dir)
			if err != nil {
				continue
			}
			socket := filepath.Join(shortPath(home), "sock")
			l := Launcher{strings.TrimPrefix(filepath.Base(job), "muster-"), (&url.URL{Scheme: "unix", Path: socket}).String(), home}
			if name, err := os.ReadFile(filepath.Join(job, NameFile)); err == nil {
				l.Job = string(name)
			}
			// A launcher that was killed together with its janitor leaves a socket that refuses.
			if l.listens() {
				found = append(found, l)
			} else {
				l.Close()
			}
		}
	}
	return found
}

// ownDirectories passes over links and what belongs to others, since anybody can write to /tmp.
func ownDirectories(parent, prefix string) []string {
	var paths []string
	entries, _ := os.ReadDir(parent) // a launcher may have just ended
	for _, entry := range entries {
		if !entry.IsDir() || !strings.HasPrefix(entry.Name(), prefix) {
			continue
		}
		if info, err := entry.Info(); err == nil && int(info.Sys().(*syscall.Stat_t).Uid) == os.Geteuid() {
			paths = append(paths, filepath.Join(parent, entry.Name()))
		}
	}
	return paths
}
