package cluster

import (
	"context"
	"os/exec"
	"slices"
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

// An Output gathers what a process prints, up to MaxOutput.
type Output struct {
	mu   sync.Mutex
	text strings.Builder
}

func (o *Output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.text.Write(p[:min(len(p), MaxOutput-o.text.Len())])
	return len(p), nil
}

func (o *Output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

// exec makes the command that runs a further process in the container.
func (c *Container) exec(ctx context.Context, variables, argv []string) *exec.Cmd {
	docker := []string{"docker", "exec", "--interactive"}
	for _, variable := range variables {
		docker = append(docker, "--env="+variable)
	}
	return command(ctx, slices.Concat(docker, []string{c.id}, argv)...)
}

// Exec starts a further deploy/rank in a rank's container, with variables of the form NAME=VALUE over
// the container's own. It lasts until the container stops.
func (c *Container) Exec(ctx context.Context, variables []string, args ...string) (*Output, error) {
	cmd, out := c.exec(ctx, variables, append([]string{rankPath}, args...)), new(Output)
	cmd.Stdout, cmd.Stderr = out, out
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	go func() { _ = cmd.Wait() }() // the output says how it ended
	return out, nil
}
