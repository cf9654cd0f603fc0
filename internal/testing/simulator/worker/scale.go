package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"runtime/pprof"
	"strings"
	"syscall"
	"time"

	"github.com/muster-ft/muster/internal/testing/simulator/scenario"
)

// playAtScale writes a line of JSON for each phase, as it ends. profiles is a directory, or empty.
func playAtScale(encoded, profiles string, log io.Writer) error {
	var scale scenario.Scale
	if err := json.Unmarshal([]byte(encoded), &scale); err != nil {
		return err
	}
	profile := func(name string, write func(io.Writer) error) error {
		if profiles == "" {
			return nil
		}
		file, err := os.Create(filepath.Join(profiles, fmt.Sprintf("%d-%s.pprof", scale.Members, strings.ReplaceAll(name, " ", "-"))))
		if err != nil {
			return err
		}
		return write(file) // the few files stay open until the worker ends
	}
	if err := profile("cpu", pprof.StartCPUProfile); err != nil {
		return err
	}
	defer pprof.StopCPUProfile()
	var errs []error
	readings, before := json.NewEncoder(os.Stdout), memoryInUse()
	err := scenario.RunAtScale(scale, log, func(r scenario.Reading) {
		var usage syscall.Rusage
		r.Memory = memoryInUse() - before
		errs = append(errs, syscall.Getrusage(syscall.RUSAGE_SELF, &usage), profile("heap-"+r.Phase, pprof.WriteHeapProfile))
		r.CPU = time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
		errs = append(errs, readings.Encode(r))
	})
	return errors.Join(append(errs, err)...)
}

// memoryInUse is the live heap and the stacks.
func memoryInUse() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc + stats.StackInuse)
}
