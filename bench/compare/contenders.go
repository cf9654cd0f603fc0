package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
)

const musterPackage = "github.com/muster-ft/muster/cmd/muster"

// A contender is a messaging layer with a program that runs the benchmarks.
type contender interface {
	name() string
	// build leaves the program in the lab, and returns a title for the contender's column.
	build(ctx context.Context, l *lab) (string, error)
	supports(r row) bool
	// run launches the program on r's ranks and transport, and returns its table.
	run(ctx context.Context, l *lab, r row, args []string) (string, error)
}

// selectContenders returns Muster and then the named peers.
func selectContenders(names, ompi5Tree string) ([]contender, error) {
	tree, err := filepath.Abs(ompi5Tree)
	if err != nil {
		return nil, err
	}
	peers := []contender{
		openMPI{id: "ompi4", shmBTL: "vader"},
		openMPI{id: "ompi5", shmBTL: "sm", tree: tree, hasULFM: true},
	}
	contenders := []contender{muster{}}
	for name := range strings.FieldsFuncSeq(names, func(r rune) bool { return r == ',' }) {
		i := slices.IndexFunc(peers, func(c contender) bool { return c.name() == name })
		if i < 0 {
			return nil, fmt.Errorf("unknown peer %q: choose from ompi4, ompi5", name)
		}
		contenders = append(contenders, peers[i])
	}
	return contenders, nil
}

type muster struct{}

func (muster) name() string      { return "muster" }
func (muster) supports(row) bool { return true }

func (muster) build(ctx context.Context, l *lab) (string, error) {
	build := exec.CommandContext(ctx, "go", "build", "-buildvcs=false", "-o", l.dir, musterPackage)
	if _, err := output(build); err != nil {
		return "", fmt.Errorf("building muster: %w", err)
	}
	return "Muster", nil
}

func (muster) run(ctx context.Context, l *lab, r row, args []string) (string, error) {
	launch := []string{"./muster", "bench", "-n", strconv.Itoa(r.ranks), "--transport", r.transport}
	return l.run(ctx, command{args: slices.Concat(launch, args)})
}

// openMPI is an installation of Open MPI, used with its ob1 messaging layer.
type openMPI struct {
	id      string
	shmBTL  string
	tree    string
	hasULFM bool
}

func (o openMPI) name() string        { return o.id }
func (o openMPI) supports(r row) bool { return o.hasULFM || !r.needsULFM() }
func (o openMPI) program() string     { return "./twins-" + o.id }

var openMPIVersion = regexp.MustCompile(`Open MPI \d[\d.]*`)

func (o openMPI) build(ctx context.Context, l *lab) (string, error) {
	compile := "mpicc -O2 -Wall -Wextra -o " + o.program() + " twins/*.c && mpicc --showme:version 2>&1"
	version, err := l.run(ctx, command{args: []string{"sh", "-c", compile}, tree: o.tree})
	if err != nil {
		return "", fmt.Errorf("building for %s (install it with bench/setup.sh, or leave it out of -peers): %w", o.id, err)
	}
	title := openMPIVersion.FindString(version)
	if title == "" {
		return "", fmt.Errorf("the mpicc of %s is not Open MPI's: %s", o.id, version)
	}
	return title, nil
}

func (o openMPI) run(ctx context.Context, l *lab, r row, args []string) (string, error) {
	btl := r.transport
	if btl == "shm" {
		btl = o.shmBTL
	}
	env := []string{
		"OMPI_MCA_pml=ob1", "OMPI_MCA_btl=self," + btl, "OMPI_MCA_osc=^ucx", "OMPI_MCA_coll=^ucc,hcoll",
		"OMPI_MCA_btl_tcp_if_include=lo", "OMPI_MCA_oob_tcp_if_include=lo",
	}
	launch := []string{"mpirun", "--allow-run-as-root", "-n", strconv.Itoa(r.ranks)}
	// Given only when it is needed, because it stops Open MPI 5 from binding even ranks that fit.
	if r.ranks > physicalCores() {
		launch = append(launch, "--oversubscribe", "--bind-to", "none")
	}
	if r.ranks > runtime.NumCPU() {
		env = append(env, "OMPI_MCA_mpi_yield_when_idle=1")
	}
	// Fault tolerance may cost Open MPI time, so it is on only where the row needs it.
	if r.needsULFM() {
		launch = append(launch, "--with-ft", "ulfm")
		// Without this, MPI_Finalize often hangs after a death.
		env = append(env, "OMPI_MCA_async_mpi_finalize=1")
	}
	return l.run(ctx, command{args: slices.Concat(launch, []string{o.program()}, args), env: env, tree: o.tree})
}

// physicalCores is the number of ranks that mpirun has room for: it does not count hardware threads.
func physicalCores() int {
	files, _ := filepath.Glob("/sys/devices/system/cpu/cpu*/topology/thread_siblings_list")
	cores := map[string]bool{}
	for _, file := range files {
		if siblings, err := os.ReadFile(file); err == nil {
			cores[string(siblings)] = true
		}
	}
	if len(cores) == 0 {
		return runtime.NumCPU()
	}
	return min(len(cores), runtime.NumCPU())
}
