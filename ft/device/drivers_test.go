package device_test

import (
	"fmt"
	"hash/crc32"
	"os"
	"testing"

	"github.com/muster-ft/muster/ft/device/internal/cl"
	"github.com/muster-ft/muster/ft/device/internal/cu"
	"github.com/muster-ft/muster/internal/host/accel"
	"github.com/muster-ft/muster/internal/testing/fakedevice"
	"github.com/muster-ft/muster/internal/testing/ranktest"
)

// driverVariable chooses the driver of the whole suite: fake, which is the default, opencl or cuda.
const driverVariable = "MUSTER_TEST_DRIVER"

type driver interface {
	accel.Driver
	// Block queues on a caller's stream a fill of an allocation, which does not run until release.
	Block(s accel.Stream, a accel.Allocation, value byte) (release func(), err error)
}

func openDriver(t *testing.T) driver {
	t.Helper()
	var d driver
	var err error
	switch name := os.Getenv(driverVariable); name {
	case "", "fake":
		d = fakedevice.Open(ranktest.Seed ^ uint64(crc32.ChecksumIEEE([]byte(os.Getenv("MUSTER_RANK")))))
	case "opencl":
		d, err = cl.Open(0)
	case "cuda":
		d, err = cu.Open(0)
	default:
		err = fmt.Errorf("there is no driver %q", name)
	}
	if err != nil {
		t.Fatalf("%s: %v", driverVariable, err)
	}
	return d
}

// needSharer skips a test of what the chosen driver does not offer.
func needSharer(t *testing.T) {
	t.Helper()
	if ranktest.InRank() {
		return
	}
	d := openDriver(t)
	name := d.Name()
	if err := d.Close(); err != nil {
		t.Fatal(err)
	}
	if _, ok := d.(accel.Sharer); !ok {
		t.Skip(name, "shares no memory between processes")
	}
}
