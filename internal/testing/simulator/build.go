package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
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
	dir := b.dir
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
	overlay := map[string]string{}
	for i, f := range files {
		if moved, ok := rules.Moved[f.Package]; ok {
			f.Package = moved
		}
		name := filepath.Join(dir, strconv.Itoa(i)+"-"+f.Name)
		overlay[filepath.Join(root, strings.TrimPrefix(f.Package, module), f.Name)] = name
		if err := os.WriteFile(name, f.Text, 0o600); err != nil {
			return "", err
		}
	}
	encoded, _ := json.Marshal(map[string]map[string]string{"Replace": overlay}) // plain data cannot fail to encode
	overlayFile, worker := filepath.Join(dir, "overlay.json"), filepath.Join(dir, "worker")
	if err := os.WriteFile(overlayFile, encoded, 0o600); err != nil {
		return "", err
	}
	cmd := exec.Command("go", "build", "-buildvcs=false", fmt.Sprint("-cover=", b.cover), "-overlay", overlayFile, "-o", worker, here+"worker")
	cmd.Dir = root
	if output, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building the translated product: %w\n%s", err, output)
	}
	return worker, nil
}
