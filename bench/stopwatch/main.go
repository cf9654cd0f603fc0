// Stopwatch runs a command and prints the microseconds from its start to its exit, as a table of one row.
// It runs inside a benchmark's namespaces, so that making those is not timed.
package main

import (
	"fmt"
	"log"
	"os"
	"os/exec"
	"time"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) < 2 {
		log.Fatal("usage: stopwatch COMMAND [ARG...]")
	}
	cmd := exec.Command(os.Args[1], os.Args[2:]...)
	cmd.Stdout, cmd.Stderr = os.Stderr, os.Stderr
	start := time.Now()
	if err := cmd.Run(); err != nil {
		log.Fatalf("%s: %v", os.Args[1], err)
	}
	fmt.Printf("# Runs Time (us)\n1 %d\n", time.Since(start).Microseconds())
}
