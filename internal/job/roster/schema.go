// Package roster is a job's state in etcd: its keys, and the transactions and watches on them.
// The detector and the launcher share it. Every transaction may be repeated after an unknown
// outcome. docs/detector.md has the key layout.
package roster

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/muster-ft/muster/internal/host/sys"
)

// The record sorts before every run, and events/ first within a run. One watch can therefore cover
// both, in order, and still miss the slots and leases that are written at start-up.
const (
	rootPrefix = "/muster/"
	recordName = ".record"

	eventsDir    = "events/"
	formedName   = eventsDir + "formed"
	endName      = eventsDir + "end"
	verdictsDir  = eventsDir + "verdicts/"
	restoredDir  = eventsDir + "restored/"
	disputeName  = eventsDir + "dispute"
	statusName   = eventsDir + "inquiry"
	cardsDir     = eventsDir + "cards/"
	poolDir      = eventsDir + "pool/"
	sparesDir    = poolDir + "spares/"
	claimsDir    = poolDir + "claims/"
	pastName     = poolDir + "past"
	nextName     = "next"
	receiptsDir  = "receipts/"
	rollsDir     = "rolls/"
	testimonyDir = "testimony/"
	leasesDir    = "leases/"
	repliesDir   = "replies/"
	slotsDir     = "slots/"

	// Only a large run has these, which no member watches.
	restorationsDir = "restorations/"
	tallyName       = "tally"
)

// Launcher stands for a writer that is not a member.
const Launcher = -1

// MaxMembers bounds the member numbers of a run: its ranks, and then each spare that it ever had.
const MaxMembers = 1 << 21

// Record describes one run of a job. It never changes.
type Record struct {
	Run    []byte           `json:"run"`
	Secret []byte           `json:"secret"`
	Size   int              `json:"size"`
	Lease  clientv3.LeaseID `json:"lease"`
	// Owned runs belong to a launcher, and only it removes them.
	Owned bool `json:"owned,omitempty"`
	// Private says that the etcd is the launcher's own, and goes with it.
	Private bool `json:"private,omitempty"`
	// Launcher is the process that owns the run. Once it has gone, another may take the job's name.
	Launcher sys.Process `json:"launcher,omitzero"`
	// Deaths is the address of that launcher's deaths.Log.
	Deaths string `json:"deaths,omitempty"`
	// Spawner is the address at which that launcher takes the requests of package spawn.
	Spawner string `json:"spawner,omitempty"`
	// The launcher starts Spares with the ranks, and up to Respawns more after failures.
	Spares   int `json:"spares,omitempty"`
	Respawns int `json:"respawns,omitempty"`
}

// The lengths of a record's random parts.
const (
	RunIDBytes  = 16
	SecretBytes = 32
)

// Slot says who holds a member number. It is written once.
type Slot struct {
	// Vacant marks a process that died before it registered.
	Vacant  bool          `json:"vacant,omitempty"`
	Card    []byte        `json:"card,omitempty"`
	Process sys.Process   `json:"process,omitzero"`
	Host    string        `json:"host,omitempty"`
	TTL     time.Duration `json:"ttl,omitempty"`
	// Asked is the rank that a spare was started with.
	Asked int `json:"asked,omitempty"`
	// Spawned marks a spare that only the call which had it started may claim.
	Spawned bool `json:"spawned,omitempty"`
	// Restart marks a spare that is one only because that rank was taken.
	Restart bool    `json:"restart,omitempty"`
	Command Command `json:"command,omitzero"`
	// Notice is where other processes on its host find the notice of its death.
	Notice string `json:"notice,omitempty"`
	// Wire is the version of the protocol on its links. Version 1 leaves it out.
	Wire int `json:"wire,omitempty"`
	// Nonce lets a writer recognise its own slot after an unknown outcome.
	Nonce string `json:"nonce,omitempty"`
}

// Command has checksums of a process's command line, which a restart repeats.
type Command struct {
	Program   uint32 `json:"program"`
	Arguments uint32 `json:"arguments"`
}

// End is the record of how a run ended. It is written once.
type End struct {
	Aborted bool   `json:"aborted,omitempty"`
	Member  int    `json:"member"`
	Reason  string `json:"reason,omitempty"`
}

func jobPrefix(job string) string { return rootPrefix + url.PathEscape(job) + "/" }

// keys names the keys of one run.
type keys struct {
	record, run string
	large       bool
}

func keysOf(job string, record Record) keys {
	prefix := jobPrefix(job)
	return keys{record: prefix + recordName, run: prefix + hex.EncodeToString(record.Run) + "/", large: record.Large()}
}

func (k keys) formed() string              { return k.run + formedName }
func (k keys) end() string                 { return k.run + endName }
func (k keys) dispute() string             { return k.run + disputeName }
func (k keys) testimony(member int) string { return k.run + testimonyDir + strconv.Itoa(member) }
func (k keys) verdict(member int) string   { return k.run + verdictsDir + strconv.Itoa(member) }
func (k keys) slot(member int) string      { return k.run + slotsDir + strconv.Itoa(member) }
func (k keys) card(member int) string      { return k.run + cardsDir + strconv.Itoa(member) }
func (k keys) spare(member int) string     { return k.run + sparesDir + strconv.Itoa(member) }
func (k keys) claim(context uint64) string { return fmt.Sprintf("%s%s%#x", k.run, claimsDir, context) }

func (k keys) lease(member int) string {
	if k.large {
		return k.ordered(leasesDir, member)
	}
	return k.run + leasesDir + strconv.Itoa(member)
}

func (k keys) restored(member int) string {
	if k.large {
		return k.ordered(restorationsDir, member)
	}
	return k.run + restoredDir + strconv.Itoa(member)
}

// ordered names a key so that neighbours in the ring are one range of keys.
func (k keys) ordered(dir string, member int) string {
	return fmt.Sprintf("%s%s%07d", k.run, dir, member)
}

// splitMember divides a name such as "slots/3" into its directory and member.
// A claim gives its directory, and any other name comes back whole.
func splitMember(name string) (dir string, member int) {
	if strings.HasPrefix(name, claimsDir) {
		return claimsDir, 0
	}
	cut := strings.LastIndexByte(name, '/') + 1
	member, err := strconv.Atoi(name[cut:])
	if err != nil || !areMembers(member) {
		return name, 0
	}
	return name[:cut], member
}

type document interface {
	Record | Slot | End | Dispute | Testimony | Claim | Past | Packing
	// valid checks the numbers by which readers index and allocate.
	valid() bool
}

func encode[T document](value T) string {
	text, _ := json.Marshal(value) // these types always encode
	return string(text)
}

func decode[T document](key, text []byte) (T, error) {
	var value T
	if err := json.Unmarshal(text, &value); err != nil {
		return value, fmt.Errorf("etcd key %s is not Muster's: %w", key, err)
	}
	if !value.valid() {
		return value, fmt.Errorf("etcd key %s is not Muster's: a field is missing or out of range", key)
	}
	return value, nil
}

func (Slot) valid() bool      { return true }
func (End) valid() bool       { return true }
func (Testimony) valid() bool { return true }

func (r Record) valid() bool {
	return len(r.Run) == RunIDBytes && len(r.Secret) == SecretBytes && r.Size >= 1 && r.Size <= MaxMembers
}

func (d Dispute) valid() bool { return areMembers(d.Accuser, d.Accused) }

func areMembers(numbers ...int) bool {
	return !slices.ContainsFunc(numbers, func(n int) bool { return n < 0 || n >= MaxMembers })
}
