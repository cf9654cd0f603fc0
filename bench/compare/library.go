package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
)

// The set libmpi runs the same C programs on Muster's C library as on its peers.

// applications are Debian's own binaries, which are linked to the machine's Open MPI. They are timed from launch to exit.
var applications = map[string][]string{
	"lammps": {"lmp", "-in", "melt.lammps", "-log", "none", "-screen", "none"},
	"hpcc":   {"hpcc"},
}

var libraryRows = []row{
	{set: libmpi, name: "c-shm-latency-8B", benchmark: "latency", transport: "shm", ranks: 2, bytes: 8, iterations: 300000, target: 1.25},
	{set: libmpi, name: "c-shm-rate-8B", benchmark: "rate", transport: "shm", ranks: 2, bytes: 8, iterations: 32000, target: 1.25},
	{set: libmpi, name: "c-shm-latency-64K", benchmark: "latency", transport: "shm", ranks: 2, bytes: 64 << 10, iterations: 12000, target: 0.9},
	{set: libmpi, name: "c-shm-latency-1M", benchmark: "latency", transport: "shm", ranks: 2, bytes: 1 << 20, iterations: 1500, target: 0.7},
	{set: libmpi, name: "c-shm-allreduce-4M", benchmark: "allreduce", transport: "shm", ranks: 2, bytes: 4 << 20, iterations: 300, target: 0.7},
	{set: libmpi, name: "c-tcp-latency-8B", benchmark: "latency", transport: "tcp", ranks: 2, bytes: 8, iterations: 15000, target: 0.95},
	{set: libmpi, name: "c-lammps", benchmark: "lammps", transport: "shm", ranks: 2, target: 1},
	{set: libmpi, name: "c-hpcc", benchmark: "hpcc", transport: "shm", ranks: 2, target: 1},
}

func (r row) isApplication() bool { return applications[r.benchmark] != nil }

// program is what a peer's launcher, or ours, is to run.
func (r row) program(twins string, scale float64) []string {
	if r.isApplication() {
		return applications[r.benchmark]
	}
	return append([]string{twins}, r.arguments(scale)...)
}

// buildLibrary installs the C library in the lab, with the twins and the applications' inputs.
func (m muster) buildLibrary(ctx context.Context, l *lab) error {
	if _, err := output(exec.CommandContext(ctx, filepath.Join(l.module, "mpi", "build.sh"), filepath.Join(l.dir, "mpi"))); err != nil {
		return fmt.Errorf("building the C library: %w", err)
	}
	if _, err := l.run(ctx, command{args: []string{"sh", "-c", "mpi/bin/mpicc -O2 -o " + twins(m) + " twins/*.c"}}); err != nil {
		return err
	}
	return os.CopyFS(l.dir, os.DirFS(filepath.Join(l.module, "bench", "applications")))
}

func (m muster) libraryCommand(r row, scale float64) command {
	launch := []string{"mpi/bin/mpiexec", "-n", strconv.Itoa(r.ranks)}
	if r.transport == "tcp" {
		launch = append(launch, "--transport", r.transport)
	}
	return command{args: slices.Concat(launch, r.program(twins(m), scale))}
}
