package main

import (
	"slices"
	"strings"

	"github.com/muster-ft/muster/internal/testing/simulator/translate"
)

const (
	module  = "github.com/muster-ft/muster/"
	here    = module + "internal/testing/simulator/"
	backoff = "github.com/cenkalti/backoff/v4"
)

// untranslated are the packages of this module that are simulated whole, that are the simulation, or that never wait.
var untranslated = []string{
	here + "sched", here + "etcd", here + "network", here + "worker",
	module + "transport/", module + "internal/host/poll", module + "internal/host/alloc", module + "internal/host/accel",
	module + "internal/base/",
	module + "detector/internal/notice", module + "pml/internal/migrate",
}

// standIns lists, by package and then by the package that simulates it, the names that keep their spelling.
var standIns = map[string]map[string]string{
	"time": {"sched": "Now Since Until Sleep After AfterFunc Timer NewTimer NewTicker", "": "Time Duration"},
	"sync": {"sched": "Mutex WaitGroup Once OnceValue Pool", "": "Map"},
	"context": {
		"sched": "WithCancel WithCancelCause WithTimeout WithTimeoutCause WithDeadline Cause",
		"":      "Context CancelFunc CancelCauseFunc Background WithValue WithoutCancel Canceled DeadlineExceeded",
	},
	"runtime":      {"sched": "Gosched GOMAXPROCS", "": "KeepAlive"},
	"maps":         {"sched": "Keys", "": "Clone Copy DeleteFunc"},
	"math/rand":    {"sched": "Float64"},
	"math/rand/v2": {"sched": "N Perm Shuffle", "": "Rand New NewPCG NewChaCha8"},
	"crypto/rand":  {"sched": "Read Text"},
}

func rules() *translate.Rules {
	r := &translate.Rules{
		Sched: here + "sched",
		Wanted: func(path string) bool {
			return path == backoff || strings.HasPrefix(path, module) &&
				!slices.ContainsFunc(untranslated, func(prefix string) bool { return strings.HasPrefix(path, prefix) })
		},
		Moved: map[string]string{backoff: here + "backoff"},
		Names: map[string]string{
			"context.AfterFunc": here + "sched.AfterContext",
			"os.Getpid":         here + "sched.Getpid",
			"os.Hostname":       here + "sched.Hostname",

			"go.etcd.io/etcd/client/v3.New":                   here + "etcd.New",
			"go.etcd.io/etcd/client/v3.RetryLeaseClient":      here + "etcd.RetryLeaseClient",
			"go.etcd.io/etcd/api/v3/etcdserverpb.NewKVClient": here + "etcd.NewKVClient",

			module + "detector/internal/notice.Post":  here + "sched.PostNotice",
			module + "detector/internal/notice.Await": here + "sched.AwaitNotice",

			module + "pml/internal/migrate.LeaveSharedCore": here + "sched.Yield",

			module + "internal/host/poll.New":     here + "network.NewPoller",
			module + "internal/host/poll.Poller":  here + "network.Poller",
			module + "internal/host/nic.HasVerbs": here + "network.HasVerbs",
			module + "transport/shm.New":          here + "network.NewSHM",
			module + "transport/tcp.New":          here + "network.NewTCP",
			module + "transport/verbs.New":        here + "network.NewVerbs",
		},
		Bodies: map[string]string{
			module + "internal/host/sys.Namespace":    "return sched.Namespace()",
			module + "internal/host/sys.ProcessState": `return "1", false`,
			module + "internal/host/sys.Cores":        `return "", 4`,
			module + "internal/host/sys.CallTime":     "return 0",
			module + "internal/host/sys.DescendsFrom": "return false",
			module + "internal/host/sys.AllowAttach":  "return",
			module + "internal/host/sys.Yield":        "sched.Yield(); return",

			// Half of the small jobs start, and watch leases, as large ones do.
			"(" + module + "internal/job/roster.Record).Large": "return r.Size > SmallJob || r.Run[0]%2 == 0",

			"(" + module + "internal/host/sys.Process).Activity":  "return Activity{}, nil",
			"(" + module + "internal/host/sys.Process).AwaitExit": "return p.Local() && sched.AwaitExit(ctx, p.PID)",
			"(" + module + "internal/host/sys.Process).Gone":      "return p.Local() && sched.Exited(p.PID)",
		},
	}
	for from, groups := range standIns {
		r.Strict = append(r.Strict, from)
		for to, names := range groups {
			for name := range strings.FieldsSeq(names) {
				if r.Names[from+"."+name] = ""; to != "" {
					r.Names[from+"."+name] = here + to + "." + name
				}
			}
		}
	}
	return r
}
