package nic

import (
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"
)

// Topology says how far devices are from the CPUs on which this process may run.
type Topology struct {
	root  fs.FS
	nodes []int // the NUMA nodes that are online
	cpus  []int
}

// ReadTopology takes the root of the file system. What it cannot read makes all devices equally near.
func ReadTopology(root fs.FS) Topology {
	t := Topology{root: root}
	_, allowed, _ := strings.Cut(t.read("proc/self/status"), "Cpus_allowed_list:")
	allowed, _, _ = strings.Cut(allowed, "\n")
	t.nodes, t.cpus = parseList(t.read("sys/devices/system/node/online")), parseList(allowed)
	return t
}

// Distance returns how much further an RDMA device is from the average CPU than that CPU's own memory. The unit
// is the firmware's, in which another socket is about 10 away. It is zero if the kernel does not say.
func (t Topology) Distance(device string) int {
	const local = 10
	home, err := strconv.Atoi(t.read("sys/class/infiniband/" + device + "/device/numa_node"))
	// A row of distances has a column for each node that is online, and their numbers may have gaps.
	column := slices.Index(t.nodes, home)
	if err != nil || column < 0 {
		return 0
	}
	sum, cpus := 0, 0
	for _, node := range t.nodes {
		dir := fmt.Sprint("sys/devices/system/node/node", node)
		row := strings.Fields(t.read(dir + "/distance"))
		if column >= len(row) {
			return 0
		}
		distance, _ := strconv.Atoi(row[column]) // what is no number counts as local
		for _, cpu := range parseList(t.read(dir + "/cpulist")) {
			if _, ours := slices.BinarySearch(t.cpus, cpu); ours {
				sum, cpus = sum+max(distance-local, 0), cpus+1
			}
		}
	}
	return sum / max(cpus, 1)
}

func (t Topology) read(name string) string {
	text, _ := fs.ReadFile(t.root, name) // a missing file says nothing
	return strings.TrimSpace(string(text))
}

// parseList reads the kernel's notation for a set, such as 0-3,8. It returns nil for anything else.
func parseList(text string) (list []int) {
	for item := range strings.SplitSeq(strings.TrimSpace(text), ",") {
		from, to, isRange := strings.Cut(item, "-")
		if !isRange {
			to = from
		}
		first, firstErr := strconv.ParseUint(from, 10, 16)
		last, lastErr := strconv.ParseUint(to, 10, 16)
		if firstErr != nil || lastErr != nil {
			return nil
		}
		for n := first; n <= last; n++ {
			list = append(list, int(n))
		}
	}
	return list
}
