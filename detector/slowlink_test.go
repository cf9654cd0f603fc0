//go:build slow

package detector

import (
	"io"
	"net"
	"strings"
	"sync"
	"testing"
	"time"
)

// throttle returns the endpoint of a proxy on loopback, through which etcd's replies come at so many bytes a second.
func throttle(t *testing.T, endpoint string, rate int64) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	var copies sync.WaitGroup
	t.Cleanup(func() {
		must(t, listener.Close())
		copies.Wait()
	})
	copies.Go(func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			etcd, err := net.Dial("unix", strings.TrimPrefix(endpoint, "unix://"))
			if err != nil {
				t.Error(err)
				return
			}
			copies.Go(func() {
				_, _ = io.Copy(etcd, client) // until either hangs up
				_ = etcd.Close()
			})
			copies.Go(func() {
				for piece := make([]byte, 1024); ; {
					n, err := etcd.Read(piece)
					time.Sleep(time.Duration(int64(n) * int64(time.Second) / rate))
					if _, unsent := client.Write(piece[:n]); err != nil || unsent != nil {
						_ = client.Close()
						return
					}
				}
			})
		}
	})
	return listener.Addr().String()
}

// The addresses take over 9 s to come, and no call to etcd may take more than 8.
func TestSlowLinkToEtcdOnlyDelaysForming(t *testing.T) {
	t.Parallel()
	const rate = 200 << 10
	for name, size := range map[string]int{"slots": 40, "table": largeSize} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t)
			f := newFleet(c, size, 1)
			f.ttl, f.padding, f.patience = time.Minute, 9*rate/size, 2*patience
			slow := throttle(t, c.etcd.Endpoints[0], rate)
			f.adjust = func(cfg *Config) {
				if cfg.Rank == 1 {
					cfg.Etcd.Endpoints = []string{slow}
				}
			}
			ranks := f.launchRanks(nil)
			defer f.sink(ranks...)
			ranks[1].exchange.Peers = nil
			f.form(ranks[:2])
			ranks[1].wantCards(ranks)
		})
	}
}
