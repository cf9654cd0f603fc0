package pod

import (
	"context"
	"os"
	"path/filepath"

	"github.com/cenkalti/backoff/v4"
)

// BootID is the file by which a rank knows its machine.
const BootID = "/proc/sys/kernel/random/boot_id"

// BootIDOf is the image's file that has a machine's boot id.
func BootIDOf(machine string) string { return filepath.Join("/machines", machine) }

// AwaitMachine returns once the host has given this container a machine's boot id.
func AwaitMachine(ctx context.Context, machine string) error {
	wanted, err := os.Stat(BootIDOf(machine))
	if err != nil {
		return err
	}
	pauses := backoff.NewExponentialBackOff(backoff.WithInitialInterval(pollPeriod), backoff.WithMultiplier(1))
	return backoff.Retry(func() error {
		found, err := os.Stat(BootID)
		if err == nil && !os.SameFile(found, wanted) {
			return errNoMachine
		}
		return err
	}, backoff.WithContext(pauses, ctx))
}
