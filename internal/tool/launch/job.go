package launch

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/muster-ft/muster/internal/host/sys"
	"github.com/muster-ft/muster/internal/job/deaths"
	"github.com/muster-ft/muster/internal/job/etcdclient"
	"github.com/muster-ft/muster/internal/job/roster"
	"github.com/muster-ft/muster/internal/job/settings"
	"github.com/muster-ft/muster/internal/tool/etcdembed"
	"github.com/muster-ft/muster/internal/tool/launch/binding"
)

const (
	setupTimeout = 15 * time.Second
	// etcdPatience is how long an absent etcd may delay each step of the launcher's exit.
	etcdPatience = 2 * time.Second
	// loggedSpawns is how many spawned members the log of deaths has room for. The deaths of later ones are seen
	// only once the process has gone.
	loggedSpawns = 1 << 16
)

// job holds what must exist before a rank can join.
type job struct {
	Config
	id        string // of this launch alone, whatever its name
	name      string
	apps      []app
	endpoints string
	// If ranks are bound, shares are those of the first processes, by number, and nextShare is that of the next respawn.
	shares    []binding.Share
	nextShare binding.Share

	janitor *janitor
	spawner spawner
	deaths  deaths.Log
	server  *etcdembed.Server
	client  *clientv3.Client
	roster  *roster.Roster
	feed    *roster.Feed
}

func (j *job) prepare(ctx context.Context) (err error) {
	if j.janitor, err = hireJanitor(j.id); err != nil {
		return err
	}
	j.listenForSpawns()
	j.deaths = deaths.Create(min(j.Ranks+j.Spares+j.Respawns+loggedSpawns, roster.MaxMembers))
	if j.OutputDir != "" {
		if err := os.MkdirAll(j.OutputDir, 0o777); err != nil {
			return fmt.Errorf("make the directory for the ranks' output: %w", err)
		}
	}
	if err := j.buildApps(ctx); err != nil {
		return err
	}
	if j.endpoints = j.Etcd; j.endpoints == "" {
		return j.listen()
	}
	cfg, err := settings.EtcdConfig(j.endpoints)
	if err != nil {
		return err
	}
	if j.client, _, err = roster.Connect(ctx, cfg, j.name); err != nil {
		return err
	}
	return j.createRecord(ctx)
}

// listen opens the private etcd's socket, by which others find the job.
func (j *job) listen() (err error) {
	if j.Name != "" {
		if err := j.postName(); err != nil {
			return err
		}
	}
	if j.server, err = etcdembed.Listen(j.janitor.dir); err != nil {
		return err
	}
	if j.endpoints = j.server.Endpoint(); j.Name != "" {
		return j.claimLocalName()
	}
	return nil
}

// openPrivateEtcd lets the ranks in only once the job's record is there, or they would found a job of their own.
func (j *job) openPrivateEtcd(ctx context.Context) error {
	if err := j.server.Boot(); err != nil {
		return err
	}
	j.client = j.server.Client()
	if err := j.createRecord(ctx); err != nil {
		return err
	}
	j.server.Serve()
	return nil
}

func (j *job) createRecord(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, setupTimeout)
	defer cancel()
	err := etcdclient.Retry(ctx, func(ctx context.Context) (err error) {
		if j.roster == nil {
			record := roster.Record{Size: j.Ranks, Owned: true, Private: j.server != nil, Spares: j.Spares, Respawns: j.Respawns}
			record.Launcher, record.Deaths, record.Spawner = sys.Identify(os.Getpid()), j.deaths.Address, j.spawner.address
			if j.roster, err = roster.Draft(ctx, j.client, j.name, record); err != nil {
				return err
			}
		}
		if err = j.publish(ctx); err != nil {
			return err
		}
		j.feed, err = j.roster.Follow(ctx, roster.Arrivals)
		return err
	})
	if err != nil {
		return fmt.Errorf("create the job %q in etcd at %s: %w", j.name, j.endpoints, err)
	}
	return nil
}

// release undoes as much as prepare did.
func (j *job) release() {
	if j.feed != nil {
		j.feed.Close()
	}
	if j.roster != nil && j.server == nil {
		ctx, cancel := context.WithTimeout(context.Background(), etcdPatience)
		_ = etcdclient.Retry(ctx, j.roster.Remove) // a later job sweeps up what this cannot
		cancel()
	}
	if j.client != nil {
		_ = j.client.Close()
	}
	if j.server != nil {
		j.server.Close()
	}
	j.deaths.Close()
	j.spawner.close()
	if j.janitor != nil {
		j.janitor.dismiss()
	}
}

// environment lists a rank's variables. Of two with one name, os/exec keeps the later.
func (j *job) environment(rank int) []string {
	spare := ""
	if rank >= j.Ranks {
		spare = "1"
	}
	if j.spawner.has(rank) {
		spare = settings.Spawned
	}
	env := slices.Concat([]string{"MUSTER_INTERFACES=" + sys.Loopback}, os.Environ(), j.Env, []string{
		j.janitor.mark,
		fmt.Sprint("MUSTER_LAUNCHER_PID=", os.Getpid()),
		"MUSTER_JOB=" + j.name,
		fmt.Sprint("MUSTER_RANK=", rank),
		fmt.Sprint("MUSTER_SIZE=", j.Ranks),
		"MUSTER_SPARE=" + spare,
		"MUSTER_ETCD=" + j.endpoints,
	})
	// An empty value means "not set" to a rank, and would let it listen on every interface.
	env = slices.DeleteFunc(env, func(entry string) bool {
		value, ok := strings.CutPrefix(entry, "MUSTER_INTERFACES=")
		return ok && settings.Unquote(value) == ""
	})
	if len(j.Transports) > 0 {
		env = append(env, "MUSTER_TRANSPORTS="+strings.Join(j.Transports, ","))
	}
	if j.LeaseTTL > 0 {
		env = append(env, "MUSTER_LEASE_TTL="+j.LeaseTTL.String())
	}
	return env
}
