package ft

import (
	"context"

	"github.com/muster-ft/muster/internal/job/spawn"
	"github.com/muster-ft/muster/internal/mpi/node"
)

// A Command describes processes for [Comm.Spawn] to start.
type Command struct {
	// Count is how many.
	Count int
	// Program is an executable. A bare name is looked for in PATH. Then it is looked for in Dir, and in the root's directory.
	Program string
	Args    []string
	// Env has NAME=VALUE entries to add to those that the launcher gives every rank.
	Env []string
	// Dir is the working directory. The default is the root's.
	Dir string
}

// Spawn has the launcher start more processes, and returns an intercommunicator whose remote group they are, in the
// order of the commands. Every rank calls it, and only the root's commands count. Each child returns from [Init] with
// the children as its World, and finds the intercommunicator in [Job.Parent].
//
// It admits all of them or none, and leaves none running after an error. That is [ErrSpawn] if one could not start, or
// did not reach Init. A child that dies later than that is a failed rank of the result. In a job that `muster run` did
// not start, spares that are already waiting stand in for the children, whatever program they run.
func (c *Comm) Spawn(ctx context.Context, root int, commands ...Command) (*Comm, error) {
	if err := c.enter(ctx, "Spawn"); err != nil {
		return nil, err
	}
	var wanted []spawn.Command
	for _, k := range commands {
		wanted = append(wanted, spawn.Command{Count: k.Count, Program: k.Program, Args: k.Args, Env: k.Env, Dir: k.Dir})
	}
	made, err := node.Spawn(ctx, c.c, root, wanted)
	return newComm(made), c.leave("Spawn", err)
}

// Parent returns the intercommunicator to the ranks whose [Comm.Spawn] admitted this process, or nil.
func (j *Job) Parent() *Comm {
	if !j.valid() {
		return nil
	}
	return j.parent
}
