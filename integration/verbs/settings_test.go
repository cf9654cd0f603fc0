//go:build verbs

package verbs

import (
	"encoding/binary"
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/muster-ft/muster/internal/testing/ranktest"
)

// tap returns a socket with a copy of the IPv4 packets that arrive at an interface.
func tap(r *ranktest.Rank, name string) int {
	ipv4 := binary.NativeEndian.Uint16(binary.BigEndian.AppendUint16(nil, unix.ETH_P_IP))
	ifc, err := net.InterfaceByName(name)
	r.Must(err)
	fd, err := unix.Socket(unix.AF_PACKET, unix.SOCK_DGRAM|unix.SOCK_NONBLOCK, 0)
	r.Must(err)
	r.Must(unix.Bind(fd, &unix.SockaddrLinklayer{Protocol: ipv4, Ifindex: ifc.Index}))
	return fd
}

func TestAJobObeysItsFabricsSettings(t *testing.T) {
	const trafficClass, rocePort = 104, 4791
	spec := job(t, 2, 1, "verbs", "get")
	for _, entry := range []string{"ACK_TIMEOUT=18", "PKEY=0x7fff", "SERVICE_LEVEL=3", "TRAFFIC_CLASS=104"} {
		spec.Env = append(spec.Env, "MUSTER_VERBS_"+entry)
	}
	ranktest.Run(t, spec, func(r *ranktest.Rank) {
		fd := tap(r, side(r.Rank)+"0")
		defer func() { r.Must(unix.Close(fd)) }()
		barrier(r)
		transfer(r, ranktest.WordsIn(mib), 1)
		seen := 0
		for header := make([]byte, 24); ; {
			if _, err := unix.Read(fd, header); err != nil {
				break
			}
			if header[9] != unix.IPPROTO_UDP || binary.BigEndian.Uint16(header[22:]) != rocePort {
				continue
			}
			if seen++; header[1] != trafficClass {
				r.Fatalf("a packet has the traffic class %d", header[1])
			}
		}
		if seen == 0 {
			r.Fatal("no packet was seen")
		}
	})
}

func TestAFabricThatNoPortIsOnIsRefused(t *testing.T) {
	for entry, want := range map[string]string{
		"MUSTER_VERBS_PKEY=0x8001":  "no partition key 0x8001, only [0xffff]",
		"MUSTER_VERBS_GID_INDEX=99": "no RoCE v2 address at GID index 99",
	} {
		output, err := exec.Command("muster", "run", "-n", "2", "-x", entry, "heat", "-width=9", "-height=9", "-steps=1").CombinedOutput()
		if err == nil || !strings.Contains(string(output), want) {
			t.Errorf("%s gave %v and\n%s", entry, err, output)
		}
	}
}

// This is no test of verbs, but the guest is the one kernel that is sure to have Yama.
func TestRanksAttachUnderYama(t *testing.T) {
	if scope, err := os.ReadFile("/proc/sys/kernel/yama/ptrace_scope"); string(scope) != "1\n" {
		t.Fatalf("the scope is %q, with error %v", scope, err)
	}
	ranktest.Run(t, job(t, 2, 0, "shm", "get"), func(r *ranktest.Rank) {
		if transfer(r, ranktest.WordsIn(mib), 1); bytesBy(r, "get") != mib {
			r.Errorf("%d bytes went by get, and %d by copy", bytesBy(r, "get"), bytesBy(r, "copy"))
		}
	})
	if output, err := exec.Command("muster", "info").CombinedOutput(); !strings.Contains(string(output), "attach works") {
		t.Errorf("info gave %v and\n%s", err, output)
	}
}
