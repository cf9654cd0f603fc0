package cluster

import (
	"archive/tar"
	"context"
	"debug/elf"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// libraries is the image's directory of shared libraries.
const libraries = "/libraries"

// contents maps each path in an image to the host's file that goes there.
type contents map[string]string

// CheckExecutable refuses what a container could not run.
func CheckExecutable(path string) error {
	_, err := isDynamic(path)
	return err
}

func isDynamic(path string) (bool, error) {
	file, err := elf.Open(path)
	if err != nil {
		return false, fmt.Errorf("%s is not a Linux executable, and the containers have no shell or interpreter: %w", path, err)
	}
	defer func() { _ = file.Close() }()
	return slices.ContainsFunc(file.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }), nil
}

// addExecutable adds the loader and the shared libraries too, if it is not static.
func (c contents) addExecutable(ctx context.Context, target, path string) error {
	c[target] = path
	if dynamic, err := isDynamic(path); !dynamic {
		return err
	}
	listing, err := output(command(ctx, "ldd", path))
	if err != nil {
		return err
	}
	if err := c.addLibraries(listing); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

// addLibraries reads what ldd printed. What is asked for by its path, as the loader is, keeps that path.
func (c contents) addLibraries(listing string) error {
	for line := range strings.Lines(listing) {
		line, _, _ = strings.Cut(strings.TrimSpace(line), " (0x")
		name, path, searched := strings.Cut(line, " => ")
		switch {
		case path == "not found":
			return fmt.Errorf("it needs the library %s, which this host lacks", name)
		case filepath.IsAbs(name):
			c[name] = name
		case searched && path != "":
			c[filepath.Join(libraries, name)] = path
		}
	}
	return nil
}

// addTree adds a file, or the files of a directory. It follows links to files.
func (c contents) addTree(target, root string) error {
	root, err := filepath.EvalSymlinks(root)
	if err != nil {
		return err
	}
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
			return fmt.Errorf("%s is neither a file nor a link to one", path)
		}
		below, err := filepath.Rel(root, path)
		c[filepath.Join(target, below)] = path
		return err
	})
}

// archive writes a tar file in which every user may read and run everything.
func (c contents) archive(w io.Writer) error {
	archive, made := tar.NewWriter(w), map[string]bool{"/": true}
	var mkdir func(dir string) error
	mkdir = func(dir string) error {
		if made[dir] {
			return nil
		}
		made[dir] = true
		if err := mkdir(filepath.Dir(dir)); err != nil {
			return err
		}
		return archive.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: dir[1:] + "/", Mode: 0o755})
	}
	for _, target := range slices.Sorted(maps.Keys(c)) {
		if err := mkdir(filepath.Dir(target)); err != nil {
			return err
		}
		if err := addFile(archive, target[1:], c[target]); err != nil {
			return err
		}
	}
	return archive.Close()
}

func addFile(archive *tar.Writer, name, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if err := archive.WriteHeader(&tar.Header{Name: name, Size: info.Size(), Mode: 0o755, ModTime: info.ModTime()}); err != nil {
		return err
	}
	_, err = io.Copy(archive, file)
	return err
}
