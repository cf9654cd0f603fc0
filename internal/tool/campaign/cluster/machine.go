package cluster

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"

	"github.com/muster-ft/muster/internal/tool/campaign/pod"
)

// addMachines makes a boot id for every machine that a layout can have.
func (im *Image) addMachines(files contents) error {
	for i := range MaxRanks {
		var id [16]byte
		_, _ = rand.Read(id[:]) // it never fails
		path := filepath.Join(im.dir, machineName(i))
		files[pod.BootIDOf(machineName(i))] = path
		if err := os.WriteFile(path, fmt.Appendf(nil, "%x-%x-%x-%x-%x\n", id[:4], id[4:6], id[6:8], id[8:10], id[10:]), 0o600); err != nil {
			return err
		}
	}
	return nil
}

// place puts a rank's container, each time that it has started, on its machine. The host makes the
// mount, inside the container's own namespace, so that the container needs no capability.
func (c *Container) place(ctx context.Context) error {
	if c.machine == "" {
		return nil
	}
	_, err := c.inside(ctx, "mnt", "", "mount", "--namespace="+namespacePath, "--no-mtab", "--no-canonicalize",
		"--bind", pod.BootIDOf(c.machine), pod.BootID)
	return err
}
