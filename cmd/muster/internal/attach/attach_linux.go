package attach

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"

	"github.com/muster-ft/muster/internal/base/datatype"
	"github.com/muster-ft/muster/internal/host/sys"
)

const (
	// readerName is the argument 0 that makes this program the reader.
	readerName = "muster-attach"
	specimen   = "specimen"
)

func init() {
	if len(os.Args) != 2 || os.Args[0] != readerName {
		return
	}
	address, _ := strconv.ParseUint(os.Args[1], 10, 64) // the read fails without one
	found := make([]byte, len(specimen))
	if _, err := sys.ReadProcess(os.Getppid(), found, address); err != nil {
		fmt.Print("process_vm_readv: ", err)
	} else {
		fmt.Print(string(found))
	}
	os.Exit(0)
}

// Try has a child read this process's memory. Like a rank's peer it is no ancestor, and has the
// permission that a rank gives to its launcher's descendants.
func Try() error {
	sys.AllowAttach(os.Getpid())
	exposed = []byte(specimen)
	reader := exec.Cmd{Path: "/proc/self/exe", Args: []string{readerName, fmt.Sprint(datatype.Address(exposed))}}
	said, err := reader.Output()
	switch {
	case err != nil:
		return fmt.Errorf("a process that tried it: %w", err)
	case string(said) == specimen:
		return nil
	}
	scope, _ := os.ReadFile("/proc/sys/kernel/yama/ptrace_scope") // absent without Yama
	if level, _ := strconv.Atoi(strings.TrimSpace(string(scope))); level > 1 {
		return fmt.Errorf("%s (kernel.yama.ptrace_scope is %d, and must be 0 or 1)", said, level)
	}
	return errors.New(string(said) + " (a container may need the capability SYS_PTRACE)")
}

// exposed is global so that it is on no stack, which may move.
var exposed []byte
