package cluster

import (
	"context"
	"strings"
	"sync"
)

// Logs returns both streams of the container's main process, over all its restarts.
func (c *Container) Logs(ctx context.Context) (string, error) {
	ctx, cancel := uninterrupted(ctx)
	defer cancel()
	text, err := command(ctx, "docker", "logs", c.id).CombinedOutput()
	return string(text), err
}

// An Output gathers both streams of a process that Exec started.
type Output struct {
	mu   sync.Mutex
	text strings.Builder
}

func (o *Output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

func (o *Output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

// Exec starts a further deploy/rank in a rank's container, with variables of the form NAME=VALUE over
// the container's own. It lasts until the container stops.
func (c *Container) Exec(ctx context.Context, variables []string, args ...string) (*Output, error) {
	argv := []string{"docker", "exec"}
	for _, variable := range variables {
		argv = append(argv, "--env="+variable)
	}
	cmd, out := command(ctx, append(append(argv, c.id, "/rank"), args...)...), new(Output)
	cmd.Stdout, cmd.Stderr = out, out
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	go func() { _ = cmd.Wait() }() // the output says how it ended
	return out, nil
}
