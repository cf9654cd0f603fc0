package status_test

import (
	"strings"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/testing/etcdtest"
	"github.com/muster-ft/muster/internal/tool/status"
)

func TestALoginThatIsLimitedToOneJob(t *testing.T) {
	t.Parallel()
	must := func(_ any, err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	const prefix, password = "/muster/heat/", "not-for-show"
	ctx, cfg := t.Context(), etcdtest.Start(t)
	admin, err := clientv3.New(cfg)
	must(admin, err)
	defer func() { must(nil, admin.Close()) }()
	for _, name := range []string{"root", "solver"} {
		must(admin.UserAddWithOptions(ctx, name, password, &clientv3.UserAddOptions{NoPassword: name == "root"}))
		must(admin.RoleAdd(ctx, name))
		must(admin.UserGrantRole(ctx, name, name))
	}
	must(admin.RoleGrantPermission(ctx, "solver", prefix, clientv3.GetPrefixRangeEnd(prefix), clientv3.PermissionType(clientv3.PermReadWrite)))
	must(admin.AuthEnable(ctx))

	cfg.Username, cfg.Password = "solver", password
	job, err := ft.Init(ctx, ft.WithJob("heat", 0, 1), ft.WithEtcd(cfg), ft.WithInterfaces("127.0.0.1"))
	must(job, err)
	defer job.Leave(ctx)
	jobs, err := status.Survey(ctx, cfg, "heat", ample)
	if err != nil || len(jobs) != 1 || jobs[0].Members[0].State != status.Running {
		t.Errorf("got %+v and %v", jobs, err)
	}
	if _, err := status.Survey(ctx, cfg, "", ample); err == nil || !strings.Contains(err.Error(), "name one") {
		t.Errorf("listing gave %v", err)
	}
}
