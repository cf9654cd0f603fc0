package etcdembed

import (
	"context"
	"fmt"
	"net/url"
	"strings"

	"go.etcd.io/etcd/server/v3/embed"
)

// ServeMember runs one member of a cluster until ctx ends, with etcd's own ports and timing and no
// login. It is for a container on a closed network. The members are named as their hosts are.
func ServeMember(ctx context.Context, dir, self string, members []string) error {
	const clientPort, peerPort = ":2379", ":2380"
	at := func(host string) []url.URL { return []url.URL{{Scheme: "http", Host: host}} }
	var cluster []string
	for _, member := range members {
		cluster = append(cluster, fmt.Sprintf("%s=http://%[1]s%s", member, peerPort))
	}
	cfg := embed.NewConfig()
	cfg.Name, cfg.Dir, cfg.InitialCluster, cfg.LogLevel = self, dir, strings.Join(cluster, ","), "warn"
	cfg.ListenClientUrls, cfg.AdvertiseClientUrls = at("0.0.0.0"+clientPort), at(self+clientPort)
	cfg.ListenPeerUrls, cfg.AdvertisePeerUrls = at("0.0.0.0"+peerPort), at(self+peerPort)
	etcd, err := embed.StartEtcd(cfg)
	if err != nil {
		return err
	}
	// It is not closed: that waits to hand over the leadership, and all that it has promised is on disk.
	select {
	case <-ctx.Done():
		return nil
	case err := <-etcd.Err():
		return err
	}
}
