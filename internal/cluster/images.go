// Package cluster builds and runs the containers of docker-compose.yml, and does harm to them.
// It touches nothing that it did not create.
package cluster

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

const (
	composeFile = "docker-compose.yml"
	buildScript = "deploy/build.sh"
	modulePath  = "github.com/muster-ft/muster"

	// commandTimeout ends a Docker command that hangs.
	commandTimeout = 3 * time.Minute
)

// FindSource returns the checkout of Muster that holds dir.
func FindSource(dir string) (string, error) {
	start, err := filepath.Abs(dir)
	if err != nil {
		return "", err
	}
	for dir = start; ; dir = filepath.Dir(dir) {
		if mod, _ := os.ReadFile(filepath.Join(dir, "go.mod")); bytes.HasPrefix(mod, []byte("module "+modulePath+"\n")) {
			return dir, nil
		}
		if dir == filepath.Dir(dir) {
			return "", fmt.Errorf("%s is not in a checkout of %s, which the images are built from", start, modulePath)
		}
	}
}

// Images are the two images, under names that nobody else uses.
type Images struct {
	// Mode is the argument of deploy/rank in the rank containers of later clusters. It begins as "idle".
	Mode string

	source, name, context string
	compose               []string
}

// Build compiles the programs in a checkout and makes their images. Remove undoes it.
func Build(ctx context.Context, source string) (_ *Images, err error) {
	im := &Images{Mode: "idle", source: source, name: "muster-chaos-" + strings.ToLower(rand.Text()[:8])}
	if im.compose, err = prerequisites(ctx); err != nil {
		return nil, err
	}
	if im.context, err = os.MkdirTemp("", im.name); err != nil {
		return nil, err
	}
	if _, err = output(command(ctx, "sh", filepath.Join(source, buildScript), im.context)); err == nil {
		_, err = im.runCompose(ctx, im.name, "build", "--no-cache", "--force-rm", "etcd0", "rank0")
	}
	if err != nil {
		return nil, errors.Join(err, im.Remove(ctx))
	}
	return im, nil
}

// Remove deletes the images, even if ctx has ended. No cluster may be using them.
func (im *Images) Remove(ctx context.Context) error {
	names, err := docker(ctx, "images", "--format={{.Repository}}", im.name+"-*")
	if built := strings.Fields(names); len(built) > 0 {
		_, err = docker(ctx, append([]string{"rmi"}, built...)...)
	}
	return errors.Join(err, os.RemoveAll(im.context))
}

// Compose returns the command that runs Docker Compose.
func (im *Images) Compose() string { return strings.Join(im.compose, " ") }

// prerequisites finds out before the build what would fail after it, and returns the Compose command.
func prerequisites(ctx context.Context) ([]string, error) {
	for _, program := range []string{"go", "docker", "nsenter", "nft"} {
		if _, err := exec.LookPath(program); err != nil {
			return nil, fmt.Errorf("the cluster needs %s: %w", program, err)
		}
	}
	if os.Geteuid() != 0 {
		return nil, errors.New("the cluster needs root, to drop packets inside its containers' network namespaces")
	}
	if _, err := docker(ctx, "version"); err != nil {
		return nil, fmt.Errorf("the cluster needs a running Docker engine: %w", err)
	}
	if _, err := docker(ctx, "compose", "version"); err == nil {
		return []string{"docker", "compose"}, nil
	}
	if _, err := exec.LookPath("docker-compose"); err != nil {
		return nil, errors.New("the cluster needs `docker compose` or `docker-compose`")
	}
	return []string{"docker-compose"}, nil
}

func (im *Images) runCompose(ctx context.Context, project string, args ...string) (string, error) {
	ctx, cancel := uninterrupted(ctx)
	defer cancel()
	cmd := command(ctx, slices.Concat(im.compose, []string{"-f", filepath.Join(im.source, composeFile), "-p", project}, args)...)
	cmd.Env = append(os.Environ(), "MUSTER_IMAGE="+im.name, "MUSTER_BUILD_DIR="+im.context, "MUSTER_RANK_MODE="+im.Mode)
	return output(cmd)
}

func docker(ctx context.Context, args ...string) (string, error) {
	ctx, cancel := uninterrupted(ctx)
	defer cancel()
	return output(command(ctx, append([]string{"docker"}, args...)...))
}

// uninterrupted lets a command finish. The engine would go on with its work if the client were
// killed, and might create a container after all had been removed.
func uninterrupted(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), commandTimeout)
}

// command gets a process group of its own, out of the reach of the terminal's Ctrl-C.
func command(ctx context.Context, argv ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	return cmd
}

func output(cmd *exec.Cmd) (string, error) {
	out, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("%w: %s", err, bytes.TrimSpace(exit.Stderr))
	}
	if err != nil {
		return "", fmt.Errorf("%s: %w", strings.Join(cmd.Args, " "), err)
	}
	return string(out), nil
}
