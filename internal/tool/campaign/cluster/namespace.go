package cluster

import (
	"context"
	"fmt"
	"os"
	"strings"
)

// namespacePath is where a command that inside runs finds the container's namespace.
const namespacePath = "/proc/self/fd/3"

// inside runs a command of the host's that enters one of the container's namespaces, "net" or "mnt".
func (c *Container) inside(ctx context.Context, kind, input string, argv ...string) (string, error) {
	namespace, err := c.openNamespace(kind)
	if err != nil {
		return "", fmt.Errorf("entering %s: %w", c.Service, err)
	}
	defer func() { _ = namespace.Close() }()
	ctx, cancel := uninterrupted(ctx)
	defer cancel()
	cmd := command(ctx, argv...)
	cmd.ExtraFiles, cmd.Stdin = []*os.File{namespace}, strings.NewReader(input)
	return output(cmd)
}

// checkProcess makes sure that the process id is this container's. It could have been reused, or
// belong to an engine on another machine, and the harm would then be done to somebody else.
func (c *Container) checkProcess() error {
	cgroups, err := os.ReadFile(fmt.Sprint("/proc/", c.State.Pid, "/cgroup"))
	if err == nil && (c.id == "" || !strings.Contains(string(cgroups), c.id)) {
		err = fmt.Errorf("process %d is not in that container: the Docker engine must run on this host", c.State.Pid)
	}
	return err
}

func (c *Container) openNamespace(kind string) (*os.File, error) {
	namespace, err := os.Open(fmt.Sprint("/proc/", c.State.Pid, "/ns/", kind))
	if err != nil {
		return nil, err
	}
	if err = c.checkProcess(); err == nil {
		err = foreign(namespace, kind)
	}
	if err != nil {
		_ = namespace.Close()
		return nil, err
	}
	return namespace, nil
}

// foreign refuses this process's own namespace.
func foreign(namespace *os.File, kind string) error {
	theirs, err := namespace.Stat()
	if err != nil {
		return err
	}
	ours, err := os.Stat("/proc/self/ns/" + kind)
	if err == nil && os.SameFile(ours, theirs) {
		return fmt.Errorf("%s is the host's namespace", namespace.Name())
	}
	return err
}
