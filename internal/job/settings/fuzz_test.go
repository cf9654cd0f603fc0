package settings

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/msg/cost"
)

// rereads checks that what parse accepts is valid, and means the same once it has been written out,
// as the launcher does with its flags for the ranks.
func rereads[T any](t *testing.T, text string, parse func(string) (T, error), write func(T) string, valid func(T) bool) {
	t.Helper()
	value, err := parse(text)
	if err != nil {
		return
	}
	if !valid(value) {
		t.Fatalf("%q was accepted as %#v", text, value)
	}
	if strings.ContainsAny(write(value), "\"'\uFEFF") {
		return // nothing escapes these inside a name
	}
	if again, err := parse(write(value)); err != nil || !reflect.DeepEqual(again, value) {
		t.Fatalf("%q gave %#v, but %q gave %#v, %v", text, value, write(value), again, err)
	}
}

func writeBands(bands cost.Override) string {
	var text strings.Builder
	for _, band := range bands {
		fmt.Fprintf(&text, "%v:%d,", band.Protocol, band.Limit)
	}
	return text.String()
}

func FuzzValues(f *testing.F) {
	for _, text := range []string{
		"1m30", "1:02:03", " '2.5 days' ", "500ms", "forever", "0x1f", "1 MiB", "TCP; shm", "eager:4K,copy:1M,get",
		"eth[!0-3],10.0.0.0/8 ^=docker0", "mlx5_0:1,!mlx5_*:*", "a,https://[::1]:2379/", "unix:///tmp/a;b",
	} {
		f.Add(text)
	}
	commas := func(items []string) string { return strings.Join(items, ",") }
	filled := func(items []string) bool { return len(items) > 0 && !slices.Contains(items, "") }
	f.Fuzz(func(t *testing.T, text string) {
		rereads(t, text, ParseLeaseTTL, time.Duration.String, func(d time.Duration) bool { return d > 0 })
		rereads(t, text, ParseTransports, commas, filled)
		rereads(t, text, ParseInterfaces, commas, filled)
		rereads(t, text, parseDevices, commas, filled)
		rereads(t, text, parseEndpoints, commas, filled)
		rereads(t, text, parseAckTimeout, func(n uint8) string { return fmt.Sprint(n) }, func(n uint8) bool { return n >= 1 && n <= 31 })
		rereads(t, text, cost.ParseSize, strconv.Itoa, func(n int) bool { return n >= 0 })
		rereads(t, text, cost.ParseOverride, writeBands, func(bands cost.Override) bool {
			return slices.IsSortedFunc(bands, func(a, b cost.Band) int { return a.Limit - b.Limit }) &&
				!slices.ContainsFunc(bands, func(b cost.Band) bool { return b.Protocol == cost.Eager && b.Limit > cost.MaxEager })
		})
		if limit, err := parseInitTimeout(text); err == nil && (limit <= 0 || limit > Forever) {
			t.Fatalf("%q gave a timeout of %v", text, limit)
		}
		// The two round differently.
		if want, err := time.ParseDuration(text); err == nil && want > 0 && want < Forever {
			if got, err := ParseDuration(text); err != nil || (got-want).Abs() > time.Duration(len(text))+want>>40 {
				t.Fatalf("%q is %v to Go, but gave %v, %v", text, want, got, err)
			}
		}
	})
}

// environments has a line for each variable. FuzzEnvironment sets no variable that is not named here.
var environments = []string{
	"MUSTER_JOB=j\nMUSTER_RANK=1\nMUSTER_SIZE=2\nMUSTER_SPARE=no\nMUSTER_LOG=warn\nMUSTER_FAILURE_DOMAIN=a",
	"MUSTER_LEASE_TTL=3\nMUSTER_INIT_TIMEOUT=1m\nMUSTER_TRANSPORTS=tcp\nMUSTER_INTERFACES=lo\nMUSTER_DEVICES=all\nMUSTER_PROTOCOLS=get",
	"MUSTER_VERBS_ACK_TIMEOUT=14\nMUSTER_VERBS_GID_INDEX=-1\nMUSTER_VERBS_PKEY=0x8001\nMUSTER_VERBS_SERVICE_LEVEL=3\nMUSTER_VERBS_TRAFFIC_CLASS=9",
	"MUSTER_ETCD=https://a\nETCDCTL_USER=u:p\nETCDCTL_PASSWORD=\nETCDCTL_INSECURE_SKIP_TLS_VERIFY=1",
	"MUSTER_ETCD=a\nETCDCTL_CACERT=-----BEGIN CERTIFICATE-----|AAAA|-----END CERTIFICATE-----\nETCDCTL_CERT=\nETCDCTL_KEY=",
	"MUSTER_TLS_CACERT=\nMUSTER_TLS_CERT= -----BEGIN A----------BEGIN B\nMUSTER_TLS_KEY=-----BEGIN PRIVATE KEY-----|Proc-Type: 4,",
	"SLURM_PROCID=1\nSLURM_STEP_ID=0\nSLURM_JOB_ID=7\nSLURM_NTASKS=2\nSLURM_STEP_NUM_TASKS=2\nSLURM_CLUSTER_NAME=c\nPMI_RANK=0\nPMI_SIZE=2",
	"OMPI_COMM_WORLD_RANK=1\nOMPI_COMM_WORLD_SIZE=2\nPMIX_NAMESPACE=n\nOMPI_MCA_orte_precondition_transports=k\nETCDCTL_ENDPOINTS=a",
	"RANK=0\nWORLD_SIZE=2\nTORCHELASTIC_RUN_ID=none\nGROUP_RANK=0\nMASTER_ADDR=::1\nMASTER_PORT=1",
	"KUBERNETES_SERVICE_HOST=k\nMUSTER_JOB=j\nMUSTER_SIZE=2\nHOSTNAME=pod-1.set\nPOD_NAME=\nJOB_COMPLETION_INDEX=",
}

// entriesOf keeps the lines that set a known variable. Where the value would name a file, it becomes
// the content of one in dir, with | for a line's end.
func entriesOf(t *testing.T, text, dir string) (entries []string) {
	known := "\n" + strings.Join(environments, "\n")
	for entry := range strings.SplitSeq(text, "\n") {
		name, value, _ := strings.Cut(entry, "=")
		if !strings.Contains(known, "\n"+name+"=") || strings.Contains(value, "\x00") {
			continue
		}
		if value != "" && (strings.HasSuffix(name, "CERT") || strings.HasSuffix(name, "_KEY")) {
			path := filepath.Join(dir, name)
			if err := os.WriteFile(path, []byte(strings.ReplaceAll(value, "|", "\n")), 0o600); err != nil {
				t.Fatal(err)
			}
			entry = name + "=" + path
		}
		entries = append(entries, entry)
	}
	return entries
}

func FuzzEnvironment(f *testing.F) {
	for _, text := range environments {
		f.Add(text)
	}
	dir, usual := f.TempDir(), hostsFile
	hostsFile = filepath.Join(dir, "hosts")
	f.Cleanup(func() { hostsFile = usual })
	f.Fuzz(func(t *testing.T, text string) {
		s, err := fromEnvironment(t, Settings{}, entriesOf(t, text, dir)...)
		switch id := s.Identity; {
		case err != nil:
			if !errors.Is(err, fault.ErrInvalid) {
				t.Fatalf("%v is not ErrInvalid", err)
			}
		case id != Identity{} && id.Check() != nil, id.Rank >= max(1, id.Size) && !s.Spare:
			t.Fatalf("accepted %+v, spare %v", id, s.Spare)
		case (s.Etcd.Username == "") != (s.Etcd.Password == ""):
			t.Fatalf("accepted the login %q with the password %q", s.Etcd.Username, s.Etcd.Password)
		case s.Logger == nil, s.LeaseTTL < 0, s.InitTimeout < 0, s.Fabric.ServiceLevel > 15:
			t.Fatalf("accepted %+v", s)
		}
	})
}
