package nic

import (
	"testing"
	"testing/fstest"
)

// host has two sockets. The first has nodes 0 and 1, and the second node 4. Node 1 has no device.
func host(allowed string) fstest.MapFS {
	tree := fstest.MapFS{}
	for name, text := range map[string]string{
		"proc/self/status":                             "Cpus_allowed:\tff\nCpus_allowed_list:\t" + allowed + "\nMems_allowed_list:\t0-1,4",
		"sys/devices/system/node/online":               "0-1,4",
		"sys/devices/system/node/node0/cpulist":        "0-1,8-9",
		"sys/devices/system/node/node0/distance":       "10 12 32",
		"sys/devices/system/node/node1/cpulist":        "2-3",
		"sys/devices/system/node/node1/distance":       "12 10 32",
		"sys/devices/system/node/node4/cpulist":        "4-7",
		"sys/devices/system/node/node4/distance":       "32 32 10",
		"sys/class/infiniband/mlx5_0/device/numa_node": "0",
		"sys/class/infiniband/mlx5_1/device/numa_node": "4",
		"sys/class/infiniband/mlx5_2/device/numa_node": "-1",
	} {
		tree[name] = &fstest.MapFile{Data: []byte(text + "\n")}
	}
	return tree
}

func distances(tree fstest.MapFS) [4]int {
	t := ReadTopology(tree)
	return [4]int{t.Distance("mlx5_0"), t.Distance("mlx5_1"), t.Distance("mlx5_2"), t.Distance("rxe0")}
}

func TestADevicesDistanceFollowsTheRanksCPUs(t *testing.T) {
	for allowed, want := range map[string][4]int{
		"9":       {0, 22},
		"4-7":     {22, 0},
		"2-3":     {2, 22},
		"0-1,4-5": {11, 11},
		"0,4-6":   {16, 5},
	} {
		if got := distances(host(allowed)); got != want {
			t.Errorf("from CPUs %s the distances are %v, not %v", allowed, got, want)
		}
	}
}

func TestADamagedTreeMakesAllDevicesEquallyNear(t *testing.T) {
	for name, text := range map[string]string{
		"proc/self/status":                       "Cpus_allowed_list:\t0-99999999999",
		"sys/devices/system/node/online":         "",
		"sys/devices/system/node/node0/distance": "10",
		"sys/devices/system/node/node0/cpulist":  "x",
	} {
		tree := host("0")
		tree[name].Data = []byte(text)
		if got := distances(tree); got != [4]int{} {
			t.Errorf("with %q in %s the distances are %v", text, name, got)
		}
	}
}
