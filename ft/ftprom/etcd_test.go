package ftprom_test

import (
	"os"
	"strings"
	"testing"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/muster-ft/muster/internal/testing/ranktest"
)

func TestTroubleWithEtcdIsCounted(t *testing.T) {
	ranktest.Run(t, ranktest.Spec{Ranks: 1, LeaseTTL: time.Second}, func(r *ranktest.Rank) {
		etcd, err := clientv3.New(clientv3.Config{Endpoints: []string{os.Getenv("MUSTER_ETCD")}})
		r.Must(err)
		defer func() { r.Must(etcd.Close()) }()
		await := func(name string) { r.Eventually(name, func() bool { return r.Metric(name) > 0 }) }

		_, err = etcdserverpb.NewMaintenanceClient(etcd.ActiveConnection()).Alarm(r.Ctx,
			&etcdserverpb.AlarmRequest{Action: etcdserverpb.AlarmRequest_ACTIVATE, Alarm: etcdserverpb.AlarmType_NOSPACE})
		r.Must(err)
		keys, err := etcd.Get(r.Ctx, "/", clientv3.WithPrefix())
		r.Must(err)
		for _, kv := range keys.Kvs {
			if strings.Contains(string(kv.Key), "/leases/") {
				_, _ = etcd.Revoke(r.Ctx, clientv3.LeaseID(kv.Lease)) // it may have run out
			}
		}
		await("muster_etcd_leases_lost_total")
		await("muster_etcd_writes_refused_total")
		_, err = etcd.AlarmDisarm(r.Ctx, &clientv3.AlarmMember{Alarm: etcdserverpb.AlarmType_NOSPACE})
		r.Must(err)
	})
}
