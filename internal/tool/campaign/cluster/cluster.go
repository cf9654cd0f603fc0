package cluster

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync"
)

// A Container is a rank or a member of etcd, as it was when last inspected.
type Container struct {
	Service string
	State   State

	machine   string // empty for a member of etcd
	id        string
	addresses map[string]netip.Addr // by network
}

// State is Docker's word on a container.
type State struct {
	Running, Paused bool
	Pid, ExitCode   int
}

// A Cluster is a Compose project like docker-compose.yml. It serves one goroutine.
type Cluster struct {
	Project     string
	Layout      Layout
	Ranks, Etcd []*Container
	// Variables are NAME=VALUE entries for the ranks of every job.
	Variables []string

	image  *Image
	cuts   []*Cut // those not yet healed
	tables int
}

// Up starts the n-th cluster, and returns when etcd serves. Down undoes it. The rank containers are
// idle, unless there are arguments for them to run deploy/rank with.
func (im *Image) Up(ctx context.Context, n int, layout Layout, args ...string) (*Cluster, error) {
	c := &Cluster{Project: fmt.Sprintf("%s-%d", im.name, n), Layout: layout, image: im}
	for i := range layout.Ranks {
		c.Ranks = append(c.Ranks, &Container{Service: fmt.Sprint("rank", i), machine: layout.MachineOf(i)})
	}
	for i := range Members {
		c.Etcd = append(c.Etcd, &Container{Service: fmt.Sprint("etcd", i)})
	}
	plan := composition{Layout: layout, Image: im.name}
	if len(args) > 0 {
		plan.Command = append([]string{rankPath}, args...)
	}
	var text bytes.Buffer
	if err := errors.Join(plan.write(&text), os.WriteFile(im.composeFile(c.Project), text.Bytes(), 0o600)); err != nil {
		return nil, err
	}
	if err := c.start(ctx); err != nil {
		return nil, errors.Join(err, c.Down(ctx))
	}
	return c, nil
}

func (c *Cluster) start(ctx context.Context) error {
	if _, err := c.image.runCompose(ctx, c.Project, "up", "--detach", "--no-build"); err != nil {
		return err
	}
	ids, err := docker(ctx, "ps", "--all", "--quiet", "--filter=label=com.docker.compose.project="+c.Project)
	if err != nil {
		return err
	}
	if err := c.inspect(ctx, strings.Fields(ids)); err != nil {
		return err
	}
	for _, container := range c.all() {
		if !container.State.Running {
			log, _ := container.Logs(ctx)
			return fmt.Errorf("service %s of %s is not running: %s", container.Service, c.Project, strings.TrimSpace(log))
		}
	}
	if err := together(c.Ranks, func(container *Container) error { return container.place(ctx) }); err != nil {
		return err
	}
	return c.AwaitEtcd(ctx)
}

// Down removes the containers, their volumes and the networks, even if ctx has ended.
func (c *Cluster) Down(ctx context.Context) error {
	// Some engines refuse to stop a paused container.
	err := c.Do(ctx, Unpause, c.where(func(s State) bool { return s.Paused })...)
	_, downErr := c.image.runCompose(ctx, c.Project, "down", "--volumes", "--timeout=1")
	return errors.Join(err, downErr)
}

// Restore undoes every fault, and returns when etcd serves.
func (c *Cluster) Restore(ctx context.Context) error {
	var errs []error
	for _, cut := range slices.Clone(c.cuts) {
		errs = append(errs, cut.Heal(ctx))
	}
	errs = append(errs,
		c.inspect(ctx, ids(c.all())),
		c.Do(ctx, Unpause, c.where(func(s State) bool { return s.Paused })...),
		c.Do(ctx, Start, c.where(func(s State) bool { return !s.Running })...),
	)
	if err := errors.Join(errs...); err != nil {
		return err
	}
	return c.AwaitEtcd(ctx)
}

// A Verb is a Docker command that takes containers.
type Verb string

// The verbs. Kill is SIGKILL, and Pause is the cgroup freezer.
const (
	Kill    Verb = "kill"
	Start   Verb = "start"
	Pause   Verb = "pause"
	Unpause Verb = "unpause"
)

// Do applies a verb to some containers, and brings their State up to date.
func (c *Cluster) Do(ctx context.Context, verb Verb, containers ...*Container) error {
	if len(containers) == 0 {
		return nil
	}
	_, err := docker(ctx, append([]string{string(verb)}, ids(containers)...)...)
	if err = errors.Join(err, c.inspect(ctx, ids(containers))); err != nil || verb != Start {
		return err
	}
	return together(containers, func(container *Container) error { return container.place(ctx) })
}

// inspection is the part of `docker inspect` that is used.
type inspection struct {
	ID              string
	State           State
	Config          struct{ Labels map[string]string }
	NetworkSettings struct {
		Networks map[string]struct{ IPAddress netip.Addr }
	}
}

func (c *Cluster) inspect(ctx context.Context, ids []string) error {
	text, err := docker(ctx, append([]string{"container", "inspect"}, ids...)...)
	if err != nil {
		return err
	}
	var found []inspection
	if err := json.Unmarshal([]byte(text), &found); err != nil {
		return fmt.Errorf("reading docker inspect: %w", err)
	}
	for _, in := range found {
		for _, container := range c.all() {
			if container.Service != in.Config.Labels["com.docker.compose.service"] {
				continue
			}
			container.id, container.State, container.addresses = in.ID, in.State, map[string]netip.Addr{}
			for name, network := range in.NetworkSettings.Networks {
				container.addresses[strings.TrimPrefix(name, c.Project+"_")] = network.IPAddress
			}
		}
	}
	return nil
}

func (c *Cluster) all() []*Container { return slices.Concat(c.Etcd, c.Ranks) }

func (c *Cluster) where(match func(State) bool) []*Container {
	return slices.DeleteFunc(c.all(), func(container *Container) bool { return !match(container.State) })
}

func ids(containers []*Container) []string {
	var list []string
	for _, container := range containers {
		list = append(list, container.id)
	}
	return list
}

// together calls do for all the items at once.
func together[T any](items []T, do func(T) error) error {
	errs := make([]error, len(items))
	var wg sync.WaitGroup
	for i, item := range items {
		wg.Go(func() { errs[i] = do(item) })
	}
	wg.Wait()
	return errors.Join(errs...)
}
