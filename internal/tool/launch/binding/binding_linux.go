package binding

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

func usableCores() ([]core, error) {
	var allowed unix.CPUSet
	if err := unix.SchedGetaffinity(0, &allowed); err != nil {
		return nil, fmt.Errorf("read the launcher's cores: %w", err)
	}
	var threads []int
	for thread := 0; len(threads) < allowed.Count(); thread++ {
		if allowed.IsSet(thread) {
			threads = append(threads, thread)
		}
	}
	return coresOf(os.DirFS("/sys/devices/system/cpu"), threads), nil
}

// coresOf groups threads by core, socket by socket. A thread that the kernel does not describe is a core.
func coresOf(cpus fs.FS, threads []int) []core {
	read := func(thread int, name string) string {
		text, _ := fs.ReadFile(cpus, fmt.Sprintf("cpu%d/topology/%s", thread, name))
		return strings.TrimSpace(string(text))
	}
	var cores []core
	bySiblings, sockets := map[string]int{}, map[int]int{}
	for _, thread := range threads {
		siblings := cmp.Or(read(thread, "thread_siblings_list"), strconv.Itoa(thread))
		if i, known := bySiblings[siblings]; known {
			cores[i] = append(cores[i], thread)
			continue
		}
		bySiblings[siblings], cores = len(cores), append(cores, core{thread})
		sockets[thread], _ = strconv.Atoi(read(thread, "physical_package_id"))
	}
	slices.SortStableFunc(cores, func(a, b core) int { return cmp.Compare(sockets[a[0]], sockets[b[0]]) })
	return cores
}

// Start starts a child that is bound from its first instruction, by forking it from a thread that is.
func (s Share) Start(child *exec.Cmd) error {
	var own, theirs unix.CPUSet
	for _, thread := range s {
		theirs.Set(thread)
	}
	started := make(chan error)
	go func() {
		runtime.LockOSThread()
		err := cmp.Or(unix.SchedGetaffinity(0, &own), unix.SchedSetaffinity(0, &theirs))
		if err != nil {
			err = fmt.Errorf("bind it to the hardware threads %v: %w", s, err)
		} else {
			err = child.Start()
		}
		// A thread that cannot be unbound stays locked, and so ends with this goroutine.
		if unix.SchedSetaffinity(0, &own) == nil {
			runtime.UnlockOSThread()
		}
		started <- err
	}()
	return <-started
}
