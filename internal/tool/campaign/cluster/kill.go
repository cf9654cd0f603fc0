package cluster

import (
	"context"
	"errors"
	"fmt"
	"os"
)

// KillNow does what the verb Kill does, but sends the signals itself. Docker takes tens of milliseconds to get to
// each container, which would hide when the ranks died and keep them from dying together.
func (c *Cluster) KillNow(ctx context.Context, containers ...*Container) error {
	if len(containers) == 0 {
		return nil
	}
	var processes []*os.Process
	for _, container := range containers {
		// The handle comes before the check, so that the id cannot pass to another process between them.
		process, err := os.FindProcess(container.State.Pid)
		if err == nil {
			defer func() { _ = process.Release() }()
			err = container.checkProcess()
		}
		if err != nil {
			return fmt.Errorf("killing %s: %w", container.Service, err)
		}
		processes = append(processes, process)
	}
	for i, process := range processes {
		if err := process.Kill(); err != nil {
			return fmt.Errorf("killing %s: %w", containers[i].Service, err)
		}
	}
	_, err := docker(ctx, append([]string{"wait"}, ids(containers)...)...)
	return errors.Join(err, c.inspect(ctx, ids(containers)))
}
