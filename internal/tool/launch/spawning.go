package launch

import (
	"errors"
	"fmt"
	"net"
	"os"
	"time"

	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/job/spawn"
	"github.com/muster-ft/muster/internal/tool/etcdembed"
)

// orphanGrace is how long the processes of a rank that died while it spawned them may yet be admitted by its fellows,
// who claim them after a second or two.
const orphanGrace = 5 * time.Second

// spawner takes the ranks' requests for more processes. Each is a spare that only its own request may admit.
type spawner struct {
	address  string // empty if there is no socket, in which case ranks do as they would without a launcher
	home     *os.File
	listener net.Listener
	spawned  map[int]app // by process number
	count    int         // of all that have been spawned
}

// listenForSpawns opens the socket in the job's directory, which only this user can enter.
func (j *job) listenForSpawns() {
	home, err := os.Open(j.janitor.dir)
	if err != nil {
		return
	}
	address := etcdembed.SocketPath(home, "spawn")
	listener, err := net.Listen("unix", address)
	if err != nil {
		_ = home.Close()
		return
	}
	j.spawner = spawner{address: address, home: home, listener: listener, spawned: map[int]app{}}
}

func (s *spawner) close() {
	if s.listener != nil {
		_ = errors.Join(s.listener.Close(), s.home.Close())
	}
}

func (s *spawner) has(number int) bool {
	_, spawned := s.spawned[number]
	return spawned
}

// serveSpawns runs until the socket is closed.
func (s *supervisor) serveSpawns() {
	const shortagePause = 100 * time.Millisecond
	for s.spawner.listener != nil {
		switch socket, err := s.spawner.listener.Accept(); {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil:
			time.Sleep(shortagePause) // of descriptors
		default:
			go s.serveSpawn(spawn.NewConn(socket))
		}
	}
}

func (s *supervisor) serveSpawn(c *spawn.Conn) {
	defer func() { _ = c.Close() }()
	commands, err := c.Request()
	if err != nil {
		return
	}
	var children []*rank
	replies := make(chan spawn.Reply, 1)
	s.post(func() {
		reply := spawn.Reply{First: s.started}
		if children, err = s.startChildren(commands); err != nil {
			reply.Refusal = err.Error()
			s.dismiss(children)
		}
		replies <- reply
	})
	select {
	case <-s.over.Done():
	case reply := <-replies:
		if admitted, err := c.Answer(reply); err != nil {
			s.post(func() { s.after(orphanGrace, func() { s.dismiss(children) }) })
		} else if !admitted {
			s.post(func() { s.dismiss(children) })
		}
	}
}

// startChildren returns those that it has started, even with an error.
func (s *supervisor) startChildren(commands []spawn.Command) (children []*rank, err error) {
	total, err := spawn.Total(commands)
	switch {
	case err != nil:
		return nil, err
	case s.ended || s.interruption != 0:
		return nil, errors.New("the job is ending")
	}
	if err := (Config{Ranks: s.running + total, OutputDir: s.OutputDir}).checkDescriptors(); err != nil {
		return nil, err
	}
	for i, c := range commands {
		for range c.Count {
			number := s.started
			s.spawner.spawned[number] = app{App: App{Program: c.Program, Args: c.Args, Env: c.Env, Dir: c.Dir}, number: i, executable: c.Program}
			if err := s.start(); err != nil {
				delete(s.spawner.spawned, number)
				return children, fmt.Errorf("cannot run %s: %w", c.Program, errors.Unwrap(err))
			}
			s.spawner.count++
			children = append(children, s.byNumber(number))
		}
	}
	return children, nil
}

// parted says that a spawned process has left in good order, as it does in MPI_Finalize once it is disconnected.
func (r *rank) parted() bool { return r.spawned && r.verdict == fault.Left }

// dismiss kills the children that nobody has admitted.
func (s *supervisor) dismiss(children []*rank) {
	for _, r := range children {
		if r.unused() {
			r.kill()
		}
	}
}
