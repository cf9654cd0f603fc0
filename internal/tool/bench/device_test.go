package bench

import (
	"cmp"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/muster-ft/muster/ft/device/opencl"
)

func TestCommandOnADevice(t *testing.T) {
	t.Setenv("POCL_MAX_PTHREAD_COUNT", "1")
	driver := os.Getenv("MUSTER_TEST_DRIVER")
	if driver == "" {
		d, err := opencl.Open(0)
		if err != nil {
			t.Skip(err)
		}
		if err := d.Close(); err != nil {
			t.Fatal(err)
		}
	}
	muster := buildCommand(t, "-tags=device")
	for line, want := range map[string][]int{
		"bench copy bandwidth -m 64M:64M":                              {64 << 20, 64 << 20},
		"run -n 3 --transport shm MUSTER bench -m 24:24":               slices.Repeat([]int{24}, len(OnDevice)),
		"run -n 3 --transport tcp MUSTER bench --osu -m 300000:300000": slices.Repeat([]int{300000}, len(OnDevice)),
	} {
		t.Run(line, func(t *testing.T) { expectRows(t, muster, line+" --device "+cmp.Or(driver, "opencl"), want) })
	}
}

func TestABenchmarkOfTheOtherMemoryIsRefused(t *testing.T) {
	if _, err := SelectOnDevice([]string{"latency", "put"}); err == nil || !strings.Contains(err.Error(), "put cannot take device buffers") {
		t.Errorf("put on a device: %v", err)
	}
	if _, err := Select([]string{"copy"}); err == nil || !strings.Contains(err.Error(), "copy runs only with --device") {
		t.Errorf("copy on the host: %v", err)
	}
}

func TestMisplacedDataFailsTheCheck(t *testing.T) {
	data := make([]byte, 1024)
	for i := range data {
		data[i] = pattern[byte](1, i)
	}
	if err := verifyEach(data, sentBy(1)); err != nil {
		t.Error(err)
	}
	if verifyEach(data, sentBy(0)) == nil || verifyEach(data[256:], sentBy(1)) == nil || verifyEach(make([]byte, 1), sentBy(0)) == nil {
		t.Error("another rank's data, a later block or nothing passes")
	}
}
