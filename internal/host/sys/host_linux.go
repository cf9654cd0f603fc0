package sys

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// Loopback is the name of the loopback interface.
const Loopback = "lo"

// Namespace names this boot and this process's namespace of a kind, "pid" or "net". It is empty if unknown.
func Namespace(kind string) string {
	boot, bootErr := os.ReadFile("/proc/sys/kernel/random/boot_id")
	namespace, namespaceErr := os.Readlink("/proc/self/ns/" + kind)
	if bootErr != nil || namespaceErr != nil {
		return ""
	}
	return strings.TrimSpace(string(boot)) + " " + namespace
}

// Cores describes the set of cores that this process may use, and counts them. None stands for unknown.
func Cores() (set string, count int) {
	var cores unix.CPUSet
	_ = unix.SchedGetaffinity(0, &cores)
	return fmt.Sprint(cores), cores.Count()
}

// ResidentBytes measures this process's memory.
func ResidentBytes() (int, error) {
	text, err := os.ReadFile("/proc/self/statm")
	if err != nil {
		return 0, err
	}
	var mapped, resident int
	_, err = fmt.Sscan(string(text), &mapped, &resident)
	return resident * os.Getpagesize(), err
}

// Socket returns a stream socket that child processes do not inherit.
func Socket(family int) (int, error) {
	return unix.Socket(family, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
}

// DeferPort has a socket's port chosen at connect, and not at bind.
func DeferPort(fd uintptr) {
	_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_IP, unix.IP_BIND_ADDRESS_NO_PORT, 1) // only a saving
}

// SendUnpaced gives a TCP socket that shares no network with others the congestion control that every
// user may choose. A default that paces, as BBR does, would only hold it back. Call it before
// connect or listen: a socket that has once been paced stays so.
func SendUnpaced(fd int) {
	_ = unix.SetsockoptString(fd, unix.IPPROTO_TCP, unix.TCP_CONGESTION, "reno") // only a saving
}
