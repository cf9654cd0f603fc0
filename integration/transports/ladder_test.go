package transports

import (
	"syscall"
	"testing"

	"github.com/muster-ft/muster/chaos/btl"
	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/testing/ranktest"
	"github.com/muster-ft/muster/transport"
)

const (
	mib         = 1 << 20
	ladderBytes = 8 * mib
	// retryLimit is how often a rung is tried again.
	retryLimit = 4
)

type decider = func(btl.Access) (int, error)

// failFrom lets the bytes before an offset through.
func failFrom(offset int, err error) decider {
	return func(a btl.Access) (int, error) {
		if a.Offset >= offset {
			return 0, err
		}
		return offset - a.Offset, nil
	}
}

func failTimes(n int, err error) decider {
	return func(a btl.Access) (int, error) {
		if n--; n >= 0 {
			return 0, err
		}
		return a.Length, nil
	}
}

// shortOnce stops one access at an odd count.
func shortOnce(a btl.Access) (int, error) {
	if a.Offset == 0 {
		return 12345, nil
	}
	return a.Length, nil
}

// rungs is what the metrics say of one message. The retries of a put are the sender's; all else is the receiver's.
type rungs struct {
	get, put, copy                 int
	getRetries, putRetries         int
	getToPut, getToCopy, putToCopy int
}

func readRungs(r *ranktest.Rank) rungs {
	retries := func(protocol string) int { return int(r.Metric("muster_retries_total", "protocol", protocol)) }
	fallbacks := func(from, to string) int { return int(r.Metric("muster_fallbacks_total", "from", from, "to", to)) }
	direction := []string{"sent", "received"}[r.Rank]
	return rungs{
		bytesBy(r, "get", direction), bytesBy(r, "put", direction), bytesBy(r, "copy", direction),
		retries("get"), retries("put"), fallbacks("get", "put"), fallbacks("get", "copy"), fallbacks("put", "copy"),
	}
}

func (want rungs) check(r *ranktest.Rank) {
	if r.Rank == 0 {
		want = rungs{get: want.get, put: want.put, copy: want.copy, putRetries: want.putRetries}
	} else {
		want.putRetries = 0
	}
	if got := readRungs(r); got != want {
		r.Fatalf("the metrics say\n%+v, want\n%+v", got, want)
	}
}

func TestEachFaultForcesItsRung(t *testing.T) {
	const all, half, early, late = ladderBytes, ladderBytes / 2, 3*mib + 5, 6*mib + 1
	refused, exhausted, broken := failFrom(0, transport.ErrRefused), failFrom(0, syscall.ENOMEM), syscall.EIO
	cases := []struct {
		name, first string
		get, put    decider
		want        rungs
	}{
		{"no fault", "get", nil, nil, rungs{get: all}},
		{"get short", "get", shortOnce, nil, rungs{get: all, getRetries: 1}},
		{"get short of resources", "get", failTimes(retryLimit, syscall.ENOMEM), nil, rungs{get: all, getRetries: retryLimit}},
		{"get refused", "get", refused, nil, rungs{put: all, getToPut: 1}},
		{"get without resources", "get", exhausted, nil, rungs{put: all, getRetries: retryLimit, getToPut: 1}},
		{"get moves nothing", "get", failFrom(0, nil), nil, rungs{put: all, getRetries: retryLimit, getToPut: 1}},
		{"get fails midway", "get", failFrom(early, broken), nil,
			rungs{get: early, put: all - early, getRetries: 1 + retryLimit, getToPut: 1}},
		{"put short", "put", nil, shortOnce, rungs{put: all, putRetries: 1}},
		{"put short of resources", "put", nil, failTimes(retryLimit, syscall.ENOMEM), rungs{put: all, putRetries: retryLimit}},
		{"put without resources", "put", nil, exhausted, rungs{copy: all, putRetries: retryLimit, putToCopy: 1}},
		{"both refused", "get", refused, refused, rungs{copy: all, getToPut: 1, putToCopy: 1}},
		{"both fail midway", "get", failFrom(early, broken), failFrom(late, broken), rungs{
			get: early, put: late - early, copy: all - late,
			getRetries: 1 + retryLimit, putRetries: 1 + retryLimit, getToPut: 1, putToCopy: 1,
		}},
		{"split", "split", nil, nil, rungs{get: half, put: half}},
		{"split with put refused", "split", nil, refused, rungs{get: half, copy: half, putToCopy: 1}},
		{"split with get refused", "split", refused, nil, rungs{put: half, copy: half, getToCopy: 1}},
	}
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			ranktest.Run(t, path{"shm", c.first}.pair(), func(r *ranktest.Rank) {
				get, put := c.get, c.put
				if c.want.getToCopy > 0 {
					// The put has to be under way still when the get gives up.
					get = func(a btl.Access) (int, error) { r.Note("refused", ""); return c.get(a) }
					put = func(a btl.Access) (int, error) { r.AwaitNote("refused"); return a.Length, nil }
				}
				faults.Intercept([]decider{put, get}[r.Rank])
				transfer(r, ranktest.WordsIn(ladderBytes), 1)
				c.want.check(r)
			})
		})
	}
}

func TestTheKernelsRefusalIsRemembered(t *testing.T) {
	ranktest.Run(t, path{"shm", "get"}.pair(), func(r *ranktest.Rank) {
		denyAttach(r)
		for salt := range 3 {
			transfer(r, ranktest.WordsIn(ladderBytes), salt)
		}
		if got := readRungs(r); got.copy != 3*ladderBytes || got.getToPut != r.Rank || got.getRetries+got.putRetries > 0 {
			r.Fatalf("the metrics say %+v", got)
		}
	})
}

func TestNoFallbackTowardsADeadSender(t *testing.T) {
	spec := path{"shm", "get"}.pair()
	spec.Lost = []int{0}
	ranktest.Run(t, spec, func(r *ranktest.Rank) {
		killed := false
		faults.Intercept(func(a btl.Access) (int, error) {
			if a.Offset > 0 && !killed {
				killed = true
				r.Signal(0, syscall.SIGKILL)
				r.Eventually("the sender's end", func() bool { return syscall.Kill(r.PID(0), 0) != nil })
			}
			return a.Length, nil
		})
		_, err := begin(r, ranktest.WordsIn(ladderBytes)).Wait(r.Ctx)
		r.Want(err, ft.ErrProcFailed)
		rungs{get: mib}.check(r)
	})
}

// With cross-memory attach denied, only a mapping can explain a get or a put.
func TestAllocMemoryIsReachedByMappingIt(t *testing.T) {
	const all = ladderBytes
	for protocol, want := range map[string]rungs{"get": {get: all}, "put": {put: all}, "split": {get: all / 2, put: all / 2}} {
		t.Run(protocol, func(t *testing.T) {
			ranktest.Run(t, path{"shm", protocol}.pair(), func(r *ranktest.Rank) {
				denyAttach(r)
				memory, err := ft.Alloc[uint64](r.Job, all/8+3)
				r.Must(err)
				transfer(r, memory[2:][:all/8], 1)
				if want.check(r); memory[1] != 0 || memory[len(memory)-1] != 0 {
					r.Fatal("a word beside the message was written")
				}
				r.Must(ft.Free(r.Job, memory))
				r.Eventually("the peer's memory to be unmapped", func() bool {
					return sharedMappings(r) == int(r.Metric("muster_rail_links", "transport", "shm"))
				})
				barrier(r)
			})
		})
	}
}
