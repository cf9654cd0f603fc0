//go:build slow

package windows

import (
	"os"
	"os/exec"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster-ft/muster/internal/testing/ranktest"
)

func TestSlowWindowsLargerThanDevShm(t *testing.T) {
	const shrunk = "MUSTER_TEST_SMALL_SHM"
	if os.Getenv(shrunk) == "" {
		again := exec.CommandContext(t.Context(), "unshare", "--mount", "sh", "-c",
			`mount -t tmpfs -o size=16m tmpfs /dev/shm && exec "$0" -test.run="^$1\$"`, os.Args[0], t.Name())
		again.Env = append(os.Environ(), shrunk+"=1")
		if output, err := again.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, output)
		}
		return
	}
	ranktest.Run(t, ranktest.Spec{Ranks: 4, Transport: "shm", Timeout: 5 * time.Minute}, func(r *ranktest.Rank) {
		var shm unix.Statfs_t
		if r.Must(unix.Statfs("/dev/shm", &shm)); int64(shm.Blocks)*shm.Bsize != 16<<20 {
			r.Fatalf("/dev/shm has %d blocks", shm.Blocks)
		}
		const n = 64 << 20 / 8
		x := expose(r, n, true)
		if right, err := roundTrip(r.Ctx, r.World, x, epochs["fence"], n-1, false); err != nil || !right {
			r.Fatalf("right %v, error %v", right, err)
		}
		x.close(r)
	})
}
