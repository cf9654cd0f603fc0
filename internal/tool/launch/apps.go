package launch

import (
	"context"
	"fmt"
	"os/exec"
	"slices"
)

// App is one of a job's programs.
type App struct {
	Ranks int
	// Program and Args are as in Config.
	Program string
	Args    []string
	// Env is added to Config.Env.
	Env []string
	// Dir is the ranks' working directory. The default is the launcher's.
	Dir string
}

type app struct {
	App
	number     int
	source     program
	executable string
}

func (c Config) findApps() ([]app, error) {
	wanted := c.Apps
	if len(wanted) == 0 {
		wanted = []App{{Ranks: c.Ranks, Program: c.Program, Args: c.Args}}
	}
	var apps []app
	for number, a := range wanted {
		source, err := findProgram(a.Program)
		if err != nil {
			return nil, err
		}
		apps = append(apps, app{App: a, number: number, source: source})
	}
	return apps, nil
}

func (j *job) buildApps(ctx context.Context) (err error) {
	for i, a := range j.apps {
		if i > 0 {
			a.source.folder = fmt.Sprint(i) // two packages may have one name
		}
		if j.apps[i].executable, err = a.source.executable(ctx, j.janitor); err != nil {
			return err
		}
	}
	return nil
}

// appOf gives the program of a rank or a spare.
func (j *job) appOf(number int) app {
	if a, spawned := j.spawner.spawned[number]; spawned {
		return a
	}
	for _, a := range j.apps {
		if number -= a.Ranks; number < 0 {
			return a
		}
	}
	return j.apps[0]
}

// command prepares a rank's or a spare's process.
func (j *job) command(number int) *exec.Cmd {
	a := j.appOf(number)
	child := exec.Command(a.executable, a.Args...)
	child.Dir, child.Env = a.Dir, slices.Concat(j.environment(number), a.Env)
	if a.Dir != "" {
		child.Env = append(child.Env, "PWD="+a.Dir)
	}
	if j.MPI {
		child.Env = append(child.Env, fmt.Sprint("MUSTER_APPNUM=", a.number))
		child.Env = append(child.Env, j.foreignVariables(number)...)
	}
	return child
}

// foreignVariables are those of Open MPI's and MPICH's launchers, by which wrapper scripts choose a device or a file.
func (j *job) foreignVariables(number int) (env []string) {
	if number >= j.Ranks {
		return nil
	}
	for _, name := range []string{"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_LOCAL_RANK", "PMI_RANK", "MPI_LOCALRANKID"} {
		env = append(env, fmt.Sprint(name, "=", number))
	}
	for _, name := range []string{"OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE", "PMI_SIZE", "MPI_LOCALNRANKS"} {
		env = append(env, fmt.Sprint(name, "=", j.Ranks))
	}
	return env
}
