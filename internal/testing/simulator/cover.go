package main

import (
	"fmt"
	"io"
	"os/exec"
	"regexp"
	"strings"
)

// reportCoverage prints the share of each translated package of the product.
func reportCoverage(dir string, out io.Writer) error {
	output, err := exec.Command("go", "tool", "covdata", "percent", "-i", dir).CombinedOutput()
	if err != nil {
		return fmt.Errorf("go tool covdata: %w\n%s", err, output)
	}
	translated := rules().Wanted
	for _, found := range regexp.MustCompile(`(\S+)\s+coverage: (\S+)`).FindAllStringSubmatch(string(output), -1) {
		if path, share := found[1], found[2]; translated(path) && !strings.HasPrefix(path, here) {
			fmt.Fprintf(out, "%9s %s\n", share, strings.TrimPrefix(path, module))
		}
	}
	return nil
}
