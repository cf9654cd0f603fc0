package main

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync"

	"github.com/spf13/cobra"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/muster-ft/muster/internal/job/settings"
	"github.com/muster-ft/muster/internal/tool/status"
)

const placesHelp = `It finds your own "muster run" jobs on this host, and those in the etcd that MUSTER_ETCD or else
ETCDCTL_ENDPOINTS names. With --etcd it looks only there.`

// places says where a command looks for running jobs.
type places struct {
	local    bool
	external clientv3.Config
}

// place is one etcd. job is empty for all its jobs.
type place struct {
	etcd clientv3.Config
	job  string
	// address is what --etcd would take.
	address string
}

func addEtcdFlag(cmd *cobra.Command) {
	cmd.Flags().String("etcd", "", "look only in the etcd at these comma-separated `ENDPOINTS`")
}

// placesOf reads no variable but etcd's, since the others are the ranks' business.
func placesOf(cmd *cobra.Command) (p places, err error) {
	flag := cmd.Flag("etcd")
	source, endpoints := "--etcd", flag.Value.String()
	if p.local = !flag.Changed; p.local {
		if source = "MUSTER_ETCD"; settings.Variable(source) == "" {
			source = "ETCDCTL_ENDPOINTS"
		}
		if endpoints = settings.Variable(source); endpoints == "" {
			return p, nil
		}
	}
	if p.external, err = settings.EtcdConfig(endpoints); err != nil {
		return p, usageError("%s: %v", source, err)
	}
	return p, nil
}

func (p places) String() string {
	var names []string
	if p.local {
		names = append(names, `under "muster run" on this host`)
	}
	if p.external.Endpoints != nil {
		names = append(names, "in etcd at "+strings.Join(p.external.Endpoints, ","))
	}
	return strings.Join(names, " or ")
}

// visit looks everywhere at once, so that an etcd which is down hides nothing that is in another.
// The launchers can be reached until release.
func (p places) visit(ctx context.Context, job string, look func(context.Context, place) error) (errs []error, release func()) {
	var launchers []status.Launcher
	if p.local {
		launchers = status.Launchers()
	}
	errs = make([]error, len(launchers)+1)
	var visits sync.WaitGroup
	for i, l := range launchers {
		if cmp.Or(job, l.Job) != l.Job {
			continue
		}
		visits.Go(func() {
			here := place{clientv3.Config{Endpoints: []string{l.Endpoint}}, l.Job, l.Address()}
			if err := l.While(ctx, func(ctx context.Context) error { return look(ctx, here) }); err != nil {
				errs[i] = fmt.Errorf("the launcher of %s: %w", l.Job, err)
			}
		})
	}
	if p.external.Endpoints != nil {
		errs[len(launchers)] = look(ctx, place{p.external, job, strings.Join(p.external.Endpoints, ",")})
	}
	visits.Wait()
	return errs, func() {
		for _, l := range launchers {
			l.Close()
		}
	}
}
