package cluster

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// A Path is one direction between two containers on one network.
type Path struct {
	From, To *Container
	Network  string
}

// use is what a path is counted under: its network, or "etcd" if a member is at one end.
func (p Path) use() string {
	if p.From.machine == "" || p.To.machine == "" {
		return "etcd"
	}
	return p.Network
}

// A Cut drops the packets on some paths. It does so where they arrive, with nftables inside the
// receiver's network namespace: a sender would be told of a packet that its own rules dropped.
type Cut struct {
	cluster *Cluster
	table   string
	into    map[*Container][]Path
}

// Cut starts to drop packets. With a limit, the kernel stops dropping after that long, so that a
// busy host cannot stretch a short cut. The Cut is valid even with an error.
func (c *Cluster) Cut(ctx context.Context, paths []Path, limit time.Duration) (*Cut, error) {
	c.tables++
	cut := &Cut{cluster: c, table: fmt.Sprint("ip muster", c.tables), into: map[*Container][]Path{}}
	for _, p := range paths {
		cut.into[p.To] = append(cut.into[p.To], p)
	}
	c.cuts = append(c.cuts, cut)
	return cut, together(cut.receivers(), func(to *Container) error {
		_, err := to.nft(ctx, cut.rules(to, limit))
		return err
	})
}

func (cut *Cut) receivers() []*Container { return slices.Collect(maps.Keys(cut.into)) }

// rules has a set of senders and a counter for each use.
func (cut *Cut) rules(to *Container, limit time.Duration) string {
	senders := map[string][]string{}
	for _, p := range cut.into[to] {
		senders[p.use()] = append(senders[p.use()], p.From.addresses[p.Network].String())
	}
	timeout := ""
	if limit > 0 {
		timeout = fmt.Sprintf("timeout %dms; ", limit.Milliseconds())
	}
	var sets, rules strings.Builder
	for use, addresses := range senders {
		fmt.Fprintf(&sets, "set %s { type ipv4_addr; %selements = { %s }; }\n", use, timeout, strings.Join(addresses, ", "))
		fmt.Fprintf(&rules, "ip saddr @%s counter drop\n", use)
	}
	return fmt.Sprintf("table %s {\n%schain arrivals {\ntype filter hook input priority 0;\n%s}\n}\n", cut.table, &sets, &rules)
}

var counter = regexp.MustCompile(`@(\w+) counter packets (\d+)`)

// Dropped counts the packets dropped so far on each network that the Cut has a path on, with etcd's apart.
func (cut *Cut) Dropped(ctx context.Context) (map[string]int, error) {
	dropped := map[string]int{}
	for _, paths := range cut.into {
		for _, p := range paths {
			dropped[p.use()] = 0
		}
	}
	var mu sync.Mutex
	return dropped, together(cut.receivers(), func(to *Container) error {
		listing, err := to.nft(ctx, "list table "+cut.table)
		mu.Lock()
		defer mu.Unlock()
		for _, match := range counter.FindAllStringSubmatch(listing, -1) {
			packets, _ := strconv.Atoi(match[2])
			dropped[match[1]] += packets
		}
		return err
	})
}

// Heal lets packets through again.
func (cut *Cut) Heal(ctx context.Context) error {
	cut.cluster.cuts = slices.DeleteFunc(cut.cluster.cuts, func(other *Cut) bool { return other == cut })
	return together(cut.receivers(), func(to *Container) error {
		if !to.State.Running {
			return nil
		}
		// Adding comes first, because deleting a table that was never made is an error.
		_, err := to.nft(ctx, fmt.Sprintf("add table %s\ndelete table %[1]s", cut.table))
		return err
	})
}

// nft runs a script inside the container's network namespace.
func (c *Container) nft(ctx context.Context, script string) (string, error) {
	return c.inside(ctx, "net", script+"\n", "nsenter", "--net="+namespacePath, "nft", "-f", "-")
}
