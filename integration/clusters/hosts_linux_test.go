//go:build slow

package clusters

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/muster-ft/muster/internal/testing/etcdtest"
)

// A cluster runs one job with no scheduler. It has two machines, with the even hosts on one and the odd on the other.
type cluster struct {
	*network
	etcd *clientv3.Client
}

// newCluster makes as many hosts as the job has ranks.
func newCluster(t *testing.T, size int) *cluster {
	cfg := etcdtest.Start(t)
	etcd := must(clientv3.New(cfg))(t)
	t.Cleanup(func() { _ = etcd.Close() })
	dial := func() (net.Conn, error) { return net.Dial("unix", strings.TrimPrefix(cfg.Endpoints[0], "unix://")) }
	return &cluster{newNetwork(t, size, dial), etcd}
}

func (c *cluster) start(host, rank int, picture string, more ...string) *process {
	return c.launch(host, rank, small(picture), more...)
}

func (c *cluster) launch(host, rank int, command []string, more ...string) *process {
	variables := []string{
		"MUSTER_ETCD=" + etcdAddress, "MUSTER_JOB=j", fmt.Sprint("MUSTER_SIZE=", len(c.hosts)), fmt.Sprint("MUSTER_RANK=", rank), "MUSTER_LOG=info",
	}
	return start(c.t, append(variables, more...), c.enter(host, host%2, "/", command...)...)
}

func (c *cluster) awaitKey(part string) {
	c.t.Helper()
	await(c.t, "a key with "+part, func() bool {
		for _, kv := range must(c.etcd.Get(c.t.Context(), "/muster/", clientv3.WithPrefix()))(c.t).Kvs {
			if strings.Contains(string(kv.Key), part) {
				return true
			}
		}
		return false
	})
}

func TestSlowTwoHostsFormWithoutWaitingForALease(t *testing.T) {
	t.Parallel()
	for _, interfaces := range []string{"", "eth*", "^docker0,vpn0"} {
		t.Run(interfaces, func(t *testing.T) {
			t.Parallel()
			n := newCluster(t, 2)
			first := n.start(0, 0, os.DevNull, longLease, "MUSTER_INTERFACES="+interfaces)
			n.awaitKey("/slots/0")
			finish(first, n.start(1, 1, os.DevNull, longLease, "MUSTER_INTERFACES="+interfaces))
		})
	}
}

func TestSlowAJobOnOneHostTakesASpareFromAnother(t *testing.T) {
	t.Parallel()
	for name, rank := range map[string]int{"spare": 2, "restarted rank": 1} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			n := newCluster(t, 2)
			picture, open := newGate(t)
			first, second := n.start(0, 0, picture, longLease), n.start(0, 1, picture, longLease)
			first.await("step 300")
			n.checkListensOnLoopbackAlone(0)
			if rank == 1 {
				second.kill()
				first.awaitVerdict()
			}
			spare := n.start(1, rank, picture, longLease)
			if n.awaitKey("/spares/"); rank != 1 {
				second.kill()
				first.awaitVerdict()
			}
			open()
			finish(first, spare)
			first.expect("recovered from the loss of ranks [1]: 2 left")
		})
	}
}

func TestSlowAJobOnOneHostFollowsACrashOnAnother(t *testing.T) {
	t.Parallel()
	n := newCluster(t, 2)
	crashed := n.start(0, 0, os.DevNull)
	n.awaitKey("/slots/0")
	crashed.kill()
	picture, open := newGate(t)
	second, first := n.start(1, 1, picture), n.start(1, 0, picture)
	first.await("step 100 of 300 on 2 ranks")
	n.checkListensOnLoopbackAlone(1)
	open()
	finish(first, second)
}

func TestSlowPodsOutliveTheOtherMachine(t *testing.T) {
	t.Parallel()
	keeper := filepath.Join(t.TempDir(), "keeper")
	build := exec.Command("go", "build", "-buildvcs=false", "-o", keeper, "./testdata/keeper")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	n := newCluster(t, 4)
	var pods []*process
	for rank := range 4 {
		pods = append(pods, n.launch(rank, rank, []string{keeper}))
	}
	for _, pod := range pods {
		pod.await("saved: <nil>")
	}
	pods[0].kill()
	pods[2].kill()
	pods[1].wait(0, "loaded [0 1 2 3]")
	pods[3].wait(0, "loaded [0 1 2 3]")
}

func TestSlowARankComesBackAtItsOldAddressAfterAReboot(t *testing.T) {
	t.Parallel()
	n := newCluster(t, 2)
	picture, open := newGate(t)
	first, second := n.start(0, 0, picture), n.start(1, 1, picture)
	first.await("step 300")
	second.kill()
	first.awaitVerdict()
	n.boots++
	second = n.start(1, 1, picture)
	n.awaitKey("/spares/")
	open()
	finish(first, second)
	first.expect("recovered from the loss of ranks [1]: 2 left")
}
