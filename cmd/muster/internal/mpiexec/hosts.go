package mpiexec

import (
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
)

const severalHosts = "ranks start on this host only. For several, start the program on each with srun, Open MPI's mpirun or ssh, " +
	"and set MUSTER_ETCD and LD_LIBRARY_PATH: see docs/clusters.md"

func (p *parser) hosts(values []string) error {
	for host := range strings.SplitSeq(values[0], ",") {
		slots, err := slotsOf(host, 1)
		if err != nil {
			return err
		}
		p.current.slots += slots
	}
	return nil
}

func (p *parser) hostFile(values []string) error {
	lines, err := readLines(values[0])
	if err != nil {
		return err
	}
	for _, words := range lines {
		host, otherwise := words[0], 1
		if len(lines) == 1 {
			otherwise = p.processors()
		}
		for _, word := range words[1:] {
			if slots, found := strings.CutPrefix(word, "slots="); found {
				host += ":" + slots
			}
		}
		slots, err := slotsOf(host, otherwise)
		if err != nil {
			return err
		}
		p.slots += slots
	}
	return nil
}

// slotsOf reads HOST or HOST:SLOTS, where the host must be this one.
func slotsOf(entry string, otherwise int) (int, error) {
	if isThisHost(entry) {
		return otherwise, nil
	}
	host, slots, _ := strings.Cut(entry, ":")
	if !isThisHost(host) {
		return 0, fmt.Errorf("%q is another host, and %s", host, severalHosts)
	}
	return count(slots)
}

// isThisHost asks no name server, which might keep every launch waiting.
func isThisHost(name string) bool {
	if ip := net.ParseIP(name); ip != nil {
		addresses, _ := net.InterfaceAddrs()
		return ip.IsLoopback() || slices.ContainsFunc(addresses, func(a net.Addr) bool {
			network, ok := a.(*net.IPNet)
			return ok && network.IP.Equal(ip)
		})
	}
	short := func(name string) string {
		first, _, _ := strings.Cut(strings.ToLower(name), ".")
		return first
	}
	own, _ := os.Hostname()
	return !strings.Contains(name, ":") && (short(name) == "localhost" || short(name) == short(own))
}
