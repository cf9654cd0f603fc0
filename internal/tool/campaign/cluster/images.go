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

	"github.com/muster-ft/muster/internal/tool/campaign/pod"
)

const (
	buildScript = "deploy/build.sh"
	modulePath  = "github.com/muster-ft/muster"

	// Where the image has the command, deploy/rank and a user's program.
	musterPath, rankPath, programDir = "/muster", "/rank", "/program"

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
			return "", fmt.Errorf("%s is not in a checkout of %s, which the built-in workload is built from", start, modulePath)
		}
	}
}

// An Image holds all that the containers run, under a name that nobody else uses.
type Image struct {
	name, dir string
	// program is the path of a user's program in it.
	program string
	compose []string
}

// Build makes the image of a checkout's own programs. Remove undoes it.
func Build(ctx context.Context, source string) (*Image, error) {
	return newImage(ctx, []string{"go"}, func(im *Image, files contents) error {
		files[musterPath], files[rankPath] = filepath.Join(im.dir, musterPath), filepath.Join(im.dir, rankPath)
		_, err := output(command(ctx, "sh", filepath.Join(source, buildScript), im.dir))
		return err
	})
}

// Pack makes the image of two executables, the muster command and a user's program, and of the files
// that this reads from its working directory. Remove undoes it.
func Pack(ctx context.Context, muster, program string, inputs []string) (*Image, error) {
	return newImage(ctx, nil, func(im *Image, files contents) error {
		im.program = filepath.Join(programDir, filepath.Base(program))
		errs := []error{files.addExecutable(ctx, musterPath, muster), files.addExecutable(ctx, im.program, program)}
		for _, input := range inputs {
			errs = append(errs, files.addTree(filepath.Join(pod.Inputs, input), input))
		}
		return errors.Join(errs...)
	})
}

func newImage(ctx context.Context, tools []string, fill func(*Image, contents) error) (_ *Image, err error) {
	im := &Image{name: "muster-chaos-" + strings.ToLower(rand.Text()[:8])}
	if im.compose, err = prerequisites(ctx, tools); err != nil {
		return nil, err
	}
	if im.dir, err = os.MkdirTemp("", im.name); err != nil {
		return nil, err
	}
	files := contents{}
	if err = errors.Join(fill(im, files), im.addMachines(files)); err == nil {
		err = im.load(ctx, files)
	}
	if err != nil {
		return nil, errors.Join(err, im.Remove(ctx))
	}
	return im, nil
}

func (im *Image) load(ctx context.Context, files contents) error {
	archive, err := os.Create(filepath.Join(im.dir, "image.tar"))
	if err != nil {
		return err
	}
	if err := errors.Join(files.archive(archive), archive.Close()); err != nil {
		return err
	}
	_, err = docker(ctx, "import", "--change=ENV LD_LIBRARY_PATH="+libraries, archive.Name(), im.name)
	return err
}

// Remove deletes the image, even if ctx has ended. No cluster may be using it.
func (im *Image) Remove(ctx context.Context) error {
	found, err := docker(ctx, "images", "--quiet", im.name)
	if found != "" {
		_, err = docker(ctx, "rmi", im.name)
	}
	return errors.Join(err, os.RemoveAll(im.dir))
}

// Compose returns the command that runs Docker Compose.
func (im *Image) Compose() string { return strings.Join(im.compose, " ") }

// prerequisites finds out before the build what would fail after it, and returns the Compose command.
func prerequisites(ctx context.Context, tools []string) ([]string, error) {
	for _, program := range append(tools, "docker", "nsenter", "nft", "mount") {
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
	return FindCompose(ctx)
}

// FindCompose returns the command that runs Docker Compose.
func FindCompose(ctx context.Context) ([]string, error) {
	if _, err := docker(ctx, "compose", "version"); err == nil {
		return []string{"docker", "compose"}, nil
	}
	if _, err := exec.LookPath("docker-compose"); err != nil {
		return nil, errors.New("the cluster needs `docker compose` or `docker-compose`")
	}
	return []string{"docker-compose"}, nil
}

func (im *Image) composeFile(project string) string { return filepath.Join(im.dir, project+".yml") }

func (im *Image) runCompose(ctx context.Context, project string, args ...string) (string, error) {
	ctx, cancel := uninterrupted(ctx)
	defer cancel()
	return output(command(ctx, slices.Concat(im.compose, []string{"-f", im.composeFile(project), "-p", project}, args)...))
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
