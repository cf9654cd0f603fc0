package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/muster-ft/muster/internal/testing/simulator/translate"
)

// builder compiles the worker from the translated product, whose own files stay as they are.
type builder struct {
	dir   string // for the translation and the worker
	bugs  []bug
	cover bool
}

// build returns the worker's path.
func (b builder) build() (string, error) {
	output, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}").Output()
	if err != nil {
		return "", fmt.Errorf("finding the module: %w", err)
	}
	root, rules := strings.TrimSpace(string(output)), rules()
	files, err := translate.Program(root, here+"worker", rules)
	if err == nil {
		err = plant(files, b.bugs)
	}
	if err != nil {
		return "", err
	}
	if b.cover {
		// The cover tool does not see overlays, so it gets a copy of the module.
		copied := filepath.Join(b.dir, "module")
		if err := os.CopyFS(copied, os.DirFS(root)); err != nil {
			return "", err
		}
		root = copied
	}
	overlay, err := b.write(root, files, rules)
	if err != nil {
		return "", err
	}
	worker := filepath.Join(b.dir, "worker")
	cmd := exec.Command("go", "build", "-buildvcs=false", fmt.Sprint("-cover=", b.cover), "-overlay", overlay, "-o", worker, here+"worker")
	cmd.Dir = root
	if output, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building the translated product: %w\n%s", err, output)
	}
	return worker, nil
}

// write returns the path of an overlay that puts the files in their places under root.
func (b builder) write(root string, files []translate.File, rules *translate.Rules) (string, error) {
	replacements := map[string]string{}
	for _, f := range files {
		name := filepath.Join(strings.TrimPrefix(cmp.Or(rules.Moved[f.Package], f.Package), module), f.Name)
		path := filepath.Join(b.dir, "module", name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, f.Text, 0o600)); err != nil {
			return "", err
		}
		if !b.cover {
			replacements[filepath.Join(root, name)] = path
		}
	}
	encoded, _ := json.Marshal(map[string]map[string]string{"Replace": replacements}) // plain data cannot fail to encode
	overlay := filepath.Join(b.dir, "overlay.json")
	return overlay, os.WriteFile(overlay, encoded, 0o600)
}
