package mpiexec

import (
	"debug/elf"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/muster-ft/muster/internal/tool/launch"
)

// sonames are what programs call Open MPI's library and MPICH's.
var sonames = []string{"libmpi.so.40", "libmpi.so.12", "libmpich.so.12"}

// fortranSoname has the wrappers of all of Open MPI's Fortran bindings.
const fortranSoname = "libmpi_mpifh.so.40"

// A wrapper script may still lead a program to Open MPI or MPICH, where each rank would run alone as if all were well.
// Given these settings, they refuse to start and print the value.
const strayed = "=this-program-has-loaded-another-MPI-than-Muster--use-LD_PRELOAD"

var tripwires = []string{
	"OMPI_MCA_pml" + strayed, "MPIR_CVAR_DEFAULT_THREAD_LEVEL" + strayed,
	"OMPI_MCA_ess_singleton_isolated=1", // or Open MPI prints through a daemon, which at times loses the text
}

// LibraryDir finds the C library that was installed with the command: beside it as in a release archive,
// or in PREFIX/lib for PREFIX/bin/muster. It returns "" if there is none.
func LibraryDir() string {
	self, err := os.Executable()
	if err != nil {
		return ""
	}
	for _, dir := range []string{filepath.Join(self, "../lib"), filepath.Join(self, "../../lib")} {
		// Another MPI may live in the same prefix as a lone command.
		if exists(filepath.Join(dir, "pkgconfig/muster.pc")) && exists(filepath.Join(dir, sonames[0])) {
			return dir
		}
	}
	return ""
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// UseLibrary makes the job's programs load the library in dir, whichever MPI they were linked to.
// Without one it refuses a program that needs it, each of whose ranks would run alone on the other MPI.
func UseLibrary(cfg *launch.Config, dir string) error {
	if dir == "" {
		for _, app := range cfg.Apps {
			if name := linkedMPI(app.Program); name != "" {
				return fmt.Errorf("%s needs %s, and this muster was installed without its C library: use the mpiexec that mpi/build.sh installs",
					app.Program, name)
			}
		}
		return nil
	}
	if strings.ContainsAny(dir, ":;") {
		return fmt.Errorf("the dynamic loader cannot search %s: move the installation to a path without : or ;", dir)
	}
	for i, app := range cfg.Apps {
		env := slices.Concat(os.Environ(), cfg.Env, app.Env)
		app.Env = append(app.Env, searchPaths(env, dir)...)
		// The real program may be an argument, as of env, numactl or valgrind.
		if pinned := pinnedLibraries(append([]string{app.Program}, app.Args...), app.Dir, dir); len(pinned) > 0 {
			if strings.Contains(dir, " ") {
				return fmt.Errorf("the program's RPATH leads to another %s, and ours cannot be preloaded from %s: "+
					"move the installation to a path without spaces", filepath.Base(pinned[0]), dir)
			}
			app.Env = append(app.Env, prepend(env, "LD_PRELOAD", strings.Join(pinned, ":")))
		}
		cfg.Apps[i] = app
	}
	paths := searchPaths(slices.Concat(os.Environ(), cfg.Env), dir) // for spawned programs
	cfg.Env = slices.Concat(tripwires, cfg.Env, paths)
	return nil
}

// searchPaths lead a program to the library in dir, and to its Python module.
func searchPaths(env []string, dir string) []string {
	return []string{prepend(env, "PYTHONPATH", filepath.Join(dir, "python")), prepend(env, "LD_LIBRARY_PATH", dir)}
}

// prepend gives an entry for a list variable. An empty item would mean the working directory.
func prepend(env []string, name, item string) string {
	list := ""
	for _, entry := range env {
		if value, found := strings.CutPrefix(entry, name+"="); found {
			list = value
		}
	}
	if list == "" {
		return name + "=" + item
	}
	return name + "=" + item + ":" + list
}

func linkedMPI(program string) string {
	needed := dynamicStrings(program, elf.DT_NEEDED)
	if i := slices.IndexFunc(sonames, func(name string) bool { return slices.Contains(needed, name) }); i >= 0 {
		return sonames[i]
	}
	return ""
}

// pinnedLibraries gives the paths of our libraries in place of which one of the files would find others by its RPATH, which unlike
// a RUNPATH comes before LD_LIBRARY_PATH. A program's RPATH serves its libraries and what it opens, as Python does its modules.
func pinnedLibraries(words []string, workDir, ours string) (pinned []string) {
	for _, path := range words {
		if !filepath.IsAbs(path) {
			path = filepath.Join(workDir, path)
		}
		rpath := dynamicStrings(path, elf.DT_RPATH)
		if len(rpath) == 0 {
			continue
		}
		names, name := sonames, linkedMPI(path)
		if name != "" {
			names = []string{name}
		}
		path, _ = filepath.EvalSymlinks(path)
		origin := strings.NewReplacer("$ORIGIN", filepath.Dir(path), "${ORIGIN}", filepath.Dir(path))
		dirs := filepath.SplitList(origin.Replace(strings.Join(rpath, ":")))
		if name = firstHidden(dirs, names, ours); name != "" {
			pinned = append(pinned, filepath.Join(ours, name))
		}
		// Our Fortran library brings Open MPI's face with it, so it is not for a program that has MPICH's.
		if (name == sonames[0] || slices.Contains(dynamicStrings(path, elf.DT_NEEDED), fortranSoname)) &&
			firstHidden(dirs, []string{fortranSoname}, ours) != "" {
			pinned = append(pinned, filepath.Join(ours, fortranSoname))
		}
		if len(pinned) > 0 {
			break
		}
	}
	return pinned
}

// firstHidden names the first of our libraries of which one of dirs has another.
func firstHidden(dirs, names []string, ours string) string {
	for _, dir := range dirs {
		for _, name := range names {
			if found, err := os.Stat(filepath.Join(dir, name)); err == nil {
				if own, err := os.Stat(filepath.Join(ours, name)); err == nil && !os.SameFile(found, own) {
					return name
				}
			}
		}
	}
	return ""
}

// dynamicStrings has nothing for what is not an executable ELF file. It opens no pipe or device.
func dynamicStrings(path string, tag elf.DynTag) []string {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Mode()&0o111 == 0 {
		return nil
	}
	file, err := elf.Open(path)
	if err != nil {
		return nil
	}
	defer func() { _ = file.Close() }()
	values, _ := file.DynString(tag)
	return values
}
