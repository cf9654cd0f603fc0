//go:build slow

package transports

import (
	"os"
	"runtime"
	"strconv"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster-ft/muster/internal/testing/netlab"
	"github.com/muster-ft/muster/internal/testing/ranktest"
)

const labVariable, enteredVariable = "MUSTER_TEST_LAB", "MUSTER_TEST_IN_LAB"

var veths = netlab.Rails

// In a lab, even ranks run on one host and odd ranks on the other. They reach etcd through its Unix socket.
type lab struct{ netlab.Lab }

// newLab limits each rail to a rate in Mbit/s. In a rank, it moves the process to its host.
func newLab(t *testing.T, rates ...int) lab {
	if !ranktest.InRank() {
		return lab{netlab.New(t, rates...)}
	}
	l := lab{netlab.Lab{T: t, Name: os.Getenv(labVariable)}}
	l.enter()
	return l
}

// enter starts the program again, because only an exec takes a whole process into a namespace.
func (l lab) enter() {
	if os.Getenv(enteredVariable) != "" {
		return
	}
	runtime.LockOSThread()
	rank, _ := strconv.Atoi(os.Getenv("MUSTER_RANK")) // the launcher has set it
	namespace, err := os.Open("/run/netns/" + l.Host(rank%2))
	if err == nil {
		err = unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNET)
	}
	if err == nil {
		// The launcher keeps ranks to loopback. These have the default of ranks that a scheduler starts.
		err = os.Unsetenv("MUSTER_INTERFACES")
	}
	if err == nil {
		err = unix.Exec(os.Args[0], os.Args, append(os.Environ(), enteredVariable+"=1"))
	}
	l.T.Fatal(err)
}

func (l lab) job(ranks int) ranktest.Spec {
	return ranktest.Spec{
		Ranks: ranks, Env: []string{labVariable + "=" + l.Name},
		Options: withFaults(), Timeout: 3 * time.Minute,
	}
}
