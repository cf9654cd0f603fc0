package main

import (
	"fmt"
	"io"
	"os/exec"
	"strings"
)

// reportCoverage prints the share of each translated package of the product.
func reportCoverage(dir string, out io.Writer) error {
	output, err := exec.Command("go", "tool", "covdata", "percent", "-i", dir).CombinedOutput()
	if err != nil {
		return fmt.Errorf("go tool covdata: %w\n%s", err, output)
	}
	for line := range strings.Lines(string(output)) {
		if fields := strings.Fields(line); len(fields) > 2 && fields[1] == "coverage:" && !strings.HasPrefix(fields[0], here) {
			fmt.Fprintf(out, "%9s %s\n", fields[2], strings.TrimPrefix(fields[0], module))
		}
	}
	return nil
}
