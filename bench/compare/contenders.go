package main

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// A contender is a messaging layer with a program that runs the benchmarks.
type contender interface {
	name() string
	// build leaves the program in the lab, and returns a title for the contender's column.
	build(ctx context.Context, l *lab) (string, error)
	supports(r row) bool
	// command launches the program on r's ranks and transport, with the iterations multiplied by scale.
	command(r row, scale float64) command
}

// ob1Peers are those that the targets are judged against.
var ob1Peers = []string{"ompi4", "ompi5"}

// selectContenders returns ours and then the listed peers.
func selectContenders(ours muster, list, ompi5Tree string) ([]contender, error) {
	tree, err := filepath.Abs(ompi5Tree)
	if err != nil {
		return nil, err
	}
	peers := []contender{
		openMPI{id: "ompi4", shmBTL: "vader"},
		openMPI{id: "ompi5", shmBTL: "sm", tree: tree, hasULFM: true},
		openMPI{id: "ucx", tree: tree, overUCX: true},
		mpich{},
		netConn{},
	}
	var names []string
	for name := range strings.FieldsFuncSeq(list, func(r rune) bool { return r == ',' }) {
		switch {
		case name == "ob1":
			names = append(names, ob1Peers...)
		case slices.ContainsFunc(peers, func(c contender) bool { return c.name() == name }):
			names = append(names, name)
		default:
			return nil, fmt.Errorf("unknown peer %q: choose from ompi4, ompi5, ob1 (both), ucx, mpich, netconn", name)
		}
	}
	peers = slices.DeleteFunc(peers, func(c contender) bool { return !slices.Contains(names, c.name()) })
	return append([]contender{ours}, peers...), nil
}

type muster struct {
	profiles string // the directory for CPU profiles, if they are wanted
	inC      bool   // some row needs the C library
}

func (muster) name() string      { return "muster" }
func (muster) supports(row) bool { return true }

func (m muster) build(ctx context.Context, l *lab) (string, error) {
	if m.inC {
		if err := m.buildLibrary(ctx, l); err != nil {
			return "", err
		}
	}
	return "Muster", l.buildGo(ctx, "cmd/muster", "bench/empty")
}

func (m muster) command(r row, scale float64) command {
	if r.set == libmpi {
		return m.libraryCommand(r, scale)
	}
	flags := []string{"-n", strconv.Itoa(r.ranks)}
	// Shared memory is what the default settings choose on one host, and TCP between namespaces.
	if r.transport == "tcp" {
		flags = append(flags, "--transport", r.transport)
	}
	launch := slices.Concat([]string{"./muster", "run"}, flags)
	program := slices.Concat([]string{"./muster", "bench"}, flags, r.arguments(scale))
	if m.profiles != "" {
		program = append(program, "--cpuprofile", filepath.Join(m.profiles, r.name))
	}
	if r.benchmark == emptyJob {
		program = []string{"./empty"}
	}
	switch {
	case r.transport == veth:
		// The launcher's etcd has a Unix socket, which every namespace reaches.
		return command{args: slices.Concat(launch, []string{"-x", "MUSTER_INTERFACES=" + rankInterface}, onOwnHost("MUSTER_RANK", program...))}
	case r.benchmark == emptyJob:
		return command{args: slices.Concat(launch, program)}
	}
	return command{args: program}
}

// netConn is a Go program that uses a blocking net.Conn and no library.
type netConn struct{}

func (netConn) name() string { return "netconn" }

func (netConn) supports(r row) bool {
	return r.set != libmpi && r.transport == "tcp" && slices.Contains([]string{"latency", "bandwidth", "rate"}, r.benchmark)
}

func (netConn) build(ctx context.Context, l *lab) (string, error) {
	return "net.Conn", l.buildGo(ctx, "bench/netconn")
}

func (netConn) command(r row, scale float64) command {
	return command{args: append([]string{"./netconn"}, r.arguments(scale)...)}
}
