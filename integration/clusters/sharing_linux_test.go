package clusters

import (
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/muster-ft/muster/internal/testing/certtest"
)

func TestTwoJobsShareAnEtcdAndOneLosesARank(t *testing.T) {
	t.Parallel()
	s := newSite(t, "/muster/")
	secure := s.variables(append(s.holder.Variables("MUSTER_TLS_"), "MUSTER_TRANSPORTS=tcp")...)
	traces := t.TempDir()
	secure = append(secure, "MUSTER_TRACE="+traces)
	picture, open := newGate(t)
	// One name begins with the other, and with a separator of keys.
	wounded, whole := startRanks(t, "a", 3, secure, picture), startRanks(t, "a/b", 3, secure, picture)
	wounded[0].await("step 100 of 300 on 3 ranks")
	whole[0].await("step 100 of 300 on 3 ranks")
	start(t, append(secure, "TMPDIR="+t.TempDir()), muster, "status", "--json").wait(0, `"torch-a"`, `"torch-a/b"`)
	wounded[2].kill()
	wounded[0].awaitVerdict()
	open()
	finish(wounded[:2]...)
	finish(whole...)
	wounded[0].expect("recovered from the loss of ranks [2]")
	s.checkEmpty(t)
	start(t, nil, "grep", "-rq", "bytes", traces).wait(0)
	start(t, nil, "grep", "-r", "horse", traces).wait(1)
}

func TestAJobLogsInOnceAndAgainWhenItsTokenLapses(t *testing.T) {
	t.Parallel()
	s := newSite(t, "/muster/")
	before := s.logins()
	picture, open := newGate(t)
	ranks := startRanks(t, "long", 2, s.variables("MUSTER_LEASE_TTL=2"), picture)
	ranks[0].await("step 300")
	awaitRenewals := func() {
		earlier := s.renewals.Load()
		await(t, "renewals", func() bool { return s.renewals.Load() >= earlier+4 })
	}
	awaitRenewals()
	if got := s.logins() - before; got != len(ranks) {
		t.Errorf("%d ranks logged in %d times", len(ranks), got)
	}
	must(s.root.UserChangePassword(t.Context(), user, password))(t) // ends the user's tokens
	await(t, "new logins", func() bool { return s.logins()-before >= 2*len(ranks) })
	awaitRenewals()
	open()
	finish(ranks...)
}

func TestTheLauncherUsesTheSameVariables(t *testing.T) {
	t.Parallel()
	s := newSite(t, "/muster/")
	run := func(variables []string, flags ...string) *process {
		return start(t, variables, slices.Concat([]string{muster, "run", "-n", "2"}, flags, small(os.DevNull))...)
	}
	run(s.variables("MUSTER_LOG=debug"), "--etcd", " "+strings.TrimPrefix(s.endpoint, "https://")+", ").wait(0, answer)
	s.checkEmpty(t)
	run(s.variables("ETCDCTL_PASSWORD=wrong horse"), "--etcd", s.endpoint).wait(1, "invalid user ID or password")
	run(s.variables("ETCDCTL_PASSWORD=wrong horse")).wait(0, answer) // its own etcd has no use for them
}

func TestWrongCredentialsSaySo(t *testing.T) {
	t.Parallel()
	s := newSite(t, "/muster/torch-mine")
	stranger := certtest.NewAuthority().Issue(t)
	const untrusted, refused = "etcd's certificate is not trusted: check ETCDCTL_CACERT", "refuse this client's certificate: check ETCDCTL_CERT"
	var waits []func()
	for _, c := range []struct {
		job       string
		variables []string
		want      string
	}{
		{"mine", []string{"ETCDCTL_PASSWORD=wrong horse"}, "invalid user ID or password: check ETCDCTL_USER and ETCDCTL_PASSWORD"},
		{"mine", []string{"ETCDCTL_USER=", "ETCDCTL_PASSWORD="}, "permission denied: the login (ETCDCTL_USER)"},
		{"theirs", nil, "must be able to read and write the keys under /muster/torch-theirs/"},
		{"mine", []string{"ETCDCTL_CACERT=" + stranger.CACert}, untrusted},
		{"mine", []string{"ETCDCTL_CERT=" + stranger.Cert, "ETCDCTL_KEY=" + stranger.Key}, refused},
		{"mine", []string{"ETCDCTL_CERT=", "ETCDCTL_KEY="}, refused},
		{"mine", []string{"MUSTER_ETCD=" + strings.Replace(s.endpoint, "https", "http", 1)}, "if this etcd serves TLS"},
		{"mine", append(stranger.Variables("MUSTER_TLS_"), "MUSTER_TLS_CACERT="+s.holder.CACert), "own certificate is refused"},
	} {
		place := []string{"TORCHELASTIC_RUN_ID=" + c.job, "RANK=0", "WORLD_SIZE=2", "MUSTER_LOG=debug"}
		rank := start(t, s.variables(append(place, c.variables...)...), small(os.DevNull)...)
		waits = append(waits, func() { rank.wait(1, c.want) })
	}
	for _, wait := range waits {
		wait()
	}
}

func TestRanksThatDisagreeOnTLSSaySo(t *testing.T) {
	t.Parallel()
	s := newSite(t, "/muster/")
	for job, c := range map[string]struct {
		second []string
		want   string
	}{
		"plain":    {nil, "TLS on its rails"},
		"stranger": {certtest.NewAuthority().Issue(t).Variables("MUSTER_TLS_"), "an authority that this rank does not trust"},
	} {
		common := s.variables("MUSTER_JOB="+job, "MUSTER_SIZE=2")
		first := start(t, slices.Concat(common, s.holder.Variables("MUSTER_TLS_"), []string{"MUSTER_RANK=0"}), small(os.DevNull)...)
		second := start(t, slices.Concat(common, c.second, []string{"MUSTER_RANK=1"}), small(os.DevNull)...)
		first.wait(1, c.want)
		second.wait(1, c.want)
	}
}

func TestACertificateRefusedAfterInitIsLogged(t *testing.T) {
	t.Parallel()
	s := newSite(t, "/muster/")
	var ranks []*process
	for _, rank := range []string{"0", "1"} {
		// With two authorities in its file, a rank cannot tell from a peer's card that it will refuse it.
		own := certtest.NewAuthority().Issue(t)
		bundle := append(must(os.ReadFile(own.CACert))(t), must(os.ReadFile(s.holder.CACert))(t)...)
		check(t, os.WriteFile(own.CACert, bundle, 0o600))
		place := []string{"MUSTER_JOB=late", "MUSTER_RANK=" + rank, "MUSTER_SIZE=2", "MUSTER_TRANSPORTS=tcp", "MUSTER_LOG=warn"}
		ranks = append(ranks, start(t, s.variables(append(place, own.Variables("MUSTER_TLS_")...)...), small(os.DevNull)...))
	}
	await(t, "the warning", func() bool {
		return strings.Contains(ranks[0].printed()+ranks[1].printed(), "a certificate was refused")
	})
}

func TestStatusLogsInAndShowsNoSecret(t *testing.T) {
	t.Parallel()
	s := newSite(t, "/muster/torch-mine/")
	stranger, traces := certtest.NewAuthority().Issue(t), t.TempDir()
	picture, open := newGate(t)
	ranks := startRanks(t, "mine", 2, s.variables("MUSTER_TRACE="+traces), picture)
	ranks[0].await("step 100")
	var record struct{ Secret []byte }
	check(t, json.Unmarshal(must(s.root.Get(t.Context(), "/muster/torch-mine/.record"))(t).Kvs[0].Value, &record))

	status := func(variables []string, args ...string) *process {
		return start(t, s.variables(append(variables, "TMPDIR="+t.TempDir())...), append([]string{muster, "status"}, args...)...)
	}
	untrusted := status([]string{"ETCDCTL_CACERT=" + stranger.CACert}, "torch-mine")
	refused := status([]string{"ETCDCTL_CERT=" + stranger.Cert, "ETCDCTL_KEY=" + stranger.Key}, "torch-mine")
	table, document := status(nil, " torch-mine "), status(nil, "--json", "--etcd", s.endpoint, "torch-mine")
	table.wait(0, "Job torch-mine: running, size 2")
	document.wait(0, `"name": "torch-mine"`)
	status(nil).wait(1, "name one")
	status([]string{"ETCDCTL_USER=", "ETCDCTL_PASSWORD="}).wait(1, "set ETCDCTL_USER")
	status([]string{"ETCDCTL_PASSWORD=wrong horse"}, "torch-mine").wait(1, "invalid user ID or password")
	untrusted.wait(1, "etcd's certificate is not trusted")
	refused.wait(1, "refuse this client's certificate")
	open()
	finish(ranks...)

	written := table.printed() + document.printed() + ranks[0].printed() + ranks[1].printed()
	for _, path := range must(filepath.Glob(traces + "/*"))(t) {
		written += string(must(os.ReadFile(path))(t))
	}
	for _, secret := range []string{
		password, hex.EncodeToString(record.Secret), base64.RawStdEncoding.EncodeToString(record.Secret), fmt.Sprintf("%d", record.Secret), "PRIVATE KEY",
	} {
		if strings.Contains(written, secret) {
			t.Errorf("%q was written", secret)
		}
	}
}
