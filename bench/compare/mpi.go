package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
)

// A toolchain is an MPI library's compiler, and the way to learn its version.
type toolchain struct {
	compiler, versionCommand string
	version                  *regexp.Regexp // its group is the number
	tree                     string
}

// buildTwins compiles the C programs for c, and returns the library's version.
func (t toolchain) buildTwins(ctx context.Context, l *lab, c contender) (string, error) {
	script := fmt.Sprintf("%s -O2 -o %s twins/*.c && %s 2>&1", t.compiler, twins(c), t.versionCommand)
	text, err := l.run(ctx, command{args: []string{"sh", "-c", script}, tree: t.tree})
	if err != nil {
		return "", fmt.Errorf("building for %s (install it with bench/setup.sh, or leave it out of -peers): %w", c.name(), err)
	}
	match := t.version.FindStringSubmatch(text)
	if match == nil {
		return "", fmt.Errorf("%s belongs to another library than %s: %s", t.compiler, c.name(), text)
	}
	return match[1], nil
}

func twins(c contender) string { return "./twins-" + c.name() }

// ucxEnvironment holds UCX to the row's transport, and keeps its warnings out of the table.
func ucxEnvironment(r row) []string {
	return []string{"UCX_TLS=self," + r.transport, "UCX_NET_DEVICES=lo", "UCX_LOG_FILE=stderr"}
}

// openMPI is an installation of Open MPI, used with its ob1 messaging layer or with UCX.
type openMPI struct {
	id      string
	shmBTL  string
	tree    string
	hasULFM bool
	overUCX bool
}

func (o openMPI) name() string { return o.id }

func (o openMPI) supports(r row) bool {
	return (o.hasULFM || !r.needsULFM()) && (!o.overUCX || r.transport != veth) && (o.tree == "" || !r.isApplication())
}

func (o openMPI) build(ctx context.Context, l *lab) (string, error) {
	version, err := toolchain{"mpicc", "mpicc --showme:version", regexp.MustCompile(`Open MPI (\d[\d.]*)`), o.tree}.buildTwins(ctx, l, o)
	if err != nil || !o.overUCX {
		return "Open MPI " + version, err
	}
	ucx, err := l.run(ctx, command{args: []string{"dpkg-query", "--show", "--showformat=${Version}", "libucx0"}, tree: o.tree})
	return fmt.Sprintf("Open MPI %s, UCX %s", version, regexp.MustCompile(`^[\d.]*`).FindString(ucx)), err
}

func (o openMPI) command(r row, scale float64) command {
	env := append(o.layers(r), "OMPI_MCA_coll=^ucc,hcoll", "OMPI_MCA_oob_tcp_if_include=lo")
	program := r.program(twins(o), scale)
	if r.transport == veth {
		// Ranks reach mpirun by PMIx, which would listen only on its own loopback.
		env = append(env, "OMPI_MCA_btl_tcp_if_include="+rankInterface, "PMIX_MCA_ptl_base_if_include="+launcherInterface)
		program = onOwnHost("OMPI_COMM_WORLD_RANK", program...)
	} else {
		env = append(env, "OMPI_MCA_btl_tcp_if_include=lo")
	}
	launch := []string{"mpirun", "--allow-run-as-root", "-n", strconv.Itoa(r.ranks)}
	// Given only when it is needed, because it stops Open MPI 5 from binding even ranks that fit.
	if r.ranks > physicalCores() {
		launch = append(launch, "--oversubscribe", "--bind-to", "none")
	}
	if r.crowded() {
		env = append(env, "OMPI_MCA_mpi_yield_when_idle=1")
	}
	// Fault tolerance may cost Open MPI time, so it is on only where the row needs it.
	if r.needsULFM() {
		launch = append(launch, "--with-ft", "ulfm")
		// Without this, MPI_Finalize often hangs after a death.
		env = append(env, "OMPI_MCA_async_mpi_finalize=1")
	}
	return command{args: slices.Concat(launch, program), env: env, tree: o.tree}
}

func (o openMPI) layers(r row) []string {
	if o.overUCX {
		// Open MPI declines UCX on a machine with no InfiniBand unless it is told to take any device.
		return append(ucxEnvironment(r), "OMPI_MCA_pml=ucx", "OMPI_MCA_osc=ucx,sm", "OMPI_MCA_btl=self",
			"OMPI_MCA_pml_ucx_tls=any", "OMPI_MCA_pml_ucx_devices=any")
	}
	btl := "tcp"
	if r.transport == "shm" {
		btl = o.shmBTL
	}
	return []string{"OMPI_MCA_pml=ob1", "OMPI_MCA_btl=self," + btl, "OMPI_MCA_osc=^ucx"}
}

// mpich is Debian's MPICH, which has shared memory of its own and reaches TCP through UCX.
type mpich struct{}

// mpichCrowdedIterations bounds a row whose ranks outnumber the cores. MPICH never yields, so each step
// of a collective then waits for the scheduler.
const mpichCrowdedIterations = 5

func (mpich) name() string        { return "mpich" }
func (mpich) supports(r row) bool { return !r.needsULFM() && r.transport != veth && !r.isApplication() }

func (m mpich) build(ctx context.Context, l *lab) (string, error) {
	version, err := toolchain{"mpicc.mpich", "mpichversion", regexp.MustCompile(`MPICH Version:\s*(\S+)`), ""}.buildTwins(ctx, l, m)
	return "MPICH " + version, err
}

func (m mpich) command(r row, scale float64) command {
	env := ucxEnvironment(r)
	if r.transport == "tcp" {
		env = append(env, "MPIR_CVAR_NOLOCAL=1")
	}
	launch := []string{"mpirun.mpich", "-launcher", "fork", "-hosts", "127.0.0.1", "-localhost", "127.0.0.1", "-n", strconv.Itoa(r.ranks)}
	if r.ranks <= physicalCores() {
		launch = append(launch, "-bind-to", "core")
	}
	if r.crowded() && r.iterations > 0 {
		scale = min(scale, mpichCrowdedIterations/float64(r.iterations))
	}
	return command{args: slices.Concat(launch, []string{twins(m)}, r.arguments(scale)), env: env}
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
