package main

import (
	"context"
	"fmt"
	"strings"
)

// veth is the transport of a row whose ranks each have a network namespace, and use TCP between them.
// The launcher stays outside, so it binds and counts the ranks as it does in any other row.
const veth = "veth"

// The interfaces that isolate.sh makes.
const (
	rankInterface     = "veth0"
	launcherInterface = "hub0"
)

// hosts is the number of network namespaces that r's ranks need.
func (r row) hosts() int {
	if r.transport == veth {
		return r.ranks
	}
	return 0
}

// onOwnHost is what a launcher starts in place of program. The launcher puts the rank in rankVariable.
func onOwnHost(rankVariable string, program ...string) []string {
	return append([]string{"sh", "enter.sh", rankVariable}, program...)
}

// congestionControl names the one that sockets get between the namespaces, where no library chooses its own.
func (l *lab) congestionControl(ctx context.Context) (string, error) {
	name, err := l.run(ctx, command{
		args: onOwnHost("RANK", "cat", "/proc/sys/net/ipv4/tcp_congestion_control"), env: []string{"RANK=0"}, hosts: 1,
	})
	if err != nil {
		return "", fmt.Errorf("joining network namespaces by veth (or leave %s out of -sets): %w", namespaces, err)
	}
	return strings.TrimSpace(name), nil
}
