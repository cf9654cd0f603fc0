package settings

import (
	"errors"
	"fmt"
	"net"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/muster-ft/muster/internal/host/nic"
)

// Transports returns the names of those that this build has, the best first.
func Transports() []string {
	if nic.HasVerbs {
		return []string{"shm", "verbs", "tcp"}
	}
	return []string{"shm", "tcp"}
}

// ParseTransports reads a list of transport names. Whether a custom one exists is known only when they are opened.
func ParseTransports(text string) ([]string, error) {
	var names []string
	choices := strings.Join(Transports(), " or ")
	for _, name := range List(strings.ToLower(text)) {
		switch {
		case slices.Contains(Transports(), name), CheckCustomTransport(name) == nil:
		case name == "verbs":
			return nil, nic.ErrNoVerbs
		default:
			return nil, fmt.Errorf("unknown transport %q: use %s, or the dotted name of a custom transport", name, choices)
		}
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	if names == nil {
		return nil, errors.New("no transport is named: use " + choices)
	}
	return names, nil
}

// ParseInterfaces reads a list of interface names, patterns, addresses and CIDR ranges.
func ParseInterfaces(text string) ([]string, error) {
	return parseSelectors(text, "interface", func(item string) error {
		if _, _, err := net.ParseCIDR(item); err != nil && strings.Contains(item, "/") {
			return fmt.Errorf("%q is not a CIDR range such as 10.1.0.0/16", item)
		}
		return nil
	})
}

// parseDevices reads a list of RDMA devices or patterns, each with or without a port.
func parseDevices(text string) ([]string, error) {
	return parseSelectors(text, "device", func(item string) error {
		device, port, ported := strings.Cut(item, ":")
		if n, err := strconv.ParseUint(port, 10, 8); device == "" || ported && port != "*" && (err != nil || n == 0) {
			return fmt.Errorf("%q is neither a device such as mlx5_0 nor a port such as mlx5_0:1", item)
		}
		return nil
	})
}

// parseSelectors reads a list for nic.Selected, and has each item checked without its marks.
func parseSelectors(text, kind string, check func(item string) error) ([]string, error) {
	items := List(strings.NewReplacer("[!", "[^", "! ", "^", "!", "^", "^ ", "^").Replace(text))
	if len(items) == 0 {
		return nil, fmt.Errorf("no %s is named", kind)
	}
	for _, item := range slices.Concat(nic.Divide(items)) {
		if _, err := path.Match(item, ""); err != nil || item == "" {
			return nil, fmt.Errorf("%q is not a name, or a pattern with *, ? or [0-3]", item)
		}
		if err := check(item); err != nil {
			return nil, err
		}
	}
	return items, nil
}
