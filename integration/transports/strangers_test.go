package transports

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/base/wire"
	"github.com/muster-ft/muster/internal/testing/etcdtest"
	"github.com/muster-ft/muster/internal/testing/ranktest"
	"github.com/muster-ft/muster/transport"
)

// These jobs run in the test's own process, which knows their addresses.

type cardRail struct {
	Name      string   `json:"name"`
	Addresses []string `json:"addresses"`
}

// forger publishes a TCP card of its choice.
type forger struct {
	transport.Transport
	forge func() []cardRail
	// beforeOpen, if set, sees each authenticated connection first.
	beforeOpen func(conn net.Conn, dialed bool)
}

func (f forger) Card() []byte {
	card, _ := json.Marshal(f.forge()) // plain data cannot fail to encode
	return card
}

func (f forger) Open(conn net.Conn, dialed bool) (transport.Link, error) {
	if f.beforeOpen != nil {
		f.beforeOpen(conn, dialed)
	}
	return f.Transport.Open(conn, dialed)
}

type localJob struct {
	size       int
	forge      func(j *localJob, rank int) []cardRail
	beforeOpen func(conn net.Conn, dialed bool)

	addresses []string
	ranks     []*ranktest.Rank
}

func honest(j *localJob, rank int) []cardRail { return []cardRail{{"lo", j.addresses[rank:][:1]}} }

func (j *localJob) start(t *testing.T, etcd clientv3.Config, name string) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	t.Cleanup(cancel)
	j.addresses, j.ranks = make([]string, j.size), make([]*ranktest.Rank, j.size)
	var bound sync.WaitGroup
	bound.Add(j.size)
	for rank := range j.ranks {
		j.ranks[rank] = &ranktest.Rank{T: t, Ctx: ctx, Rank: rank}
	}
	j.each(t, func(r *ranktest.Rank) {
		forging := wrapping(func(inner transport.Transport) transport.Transport {
			defer bound.Done()
			var card []cardRail
			r.Must(json.Unmarshal(inner.Card(), &card))
			j.addresses[r.Rank] = card[0].Addresses[0]
			return forger{inner, func() []cardRail { bound.Wait(); return j.forge(j, r.Rank) }, j.beforeOpen}
		})
		job, err := ft.Init(ctx, ft.WithJob(name, r.Rank, j.size), ft.WithEtcd(etcd),
			ft.WithTransports("tcp"), ft.WithInterfaces("127.0.0.1"), forging)
		r.Must(err)
		r.Job, r.World = job, job.World()
		t.Cleanup(func() { r.Must(job.Leave(ctx)) })
	})
}

func (j *localJob) each(t *testing.T, body func(r *ranktest.Rank)) {
	var running sync.WaitGroup
	for _, r := range j.ranks {
		running.Go(func() { body(r) })
	}
	if running.Wait(); t.Failed() {
		t.FailNow()
	}
}

func (j *localJob) finish(t *testing.T) {
	j.each(t, func(r *ranktest.Rank) {
		allToAll(r, 0)
		nothingIsLeft(r)
		r.Must(r.Job.Close(r.Ctx))
	})
}

// swallower takes connections, in the kernel, and never answers.
func swallower(t *testing.T) net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() }) // nothing was sent
	return listener
}

func TestTheGoodAddressIsFound(t *testing.T) {
	t.Parallel()
	etcd := etcdtest.Start(t)
	other := &localJob{size: 3, forge: honest}
	other.start(t, etcd, "other")
	silent := swallower(t).Addr().String()
	addresses := func(j *localJob, rank int) []string {
		return []string{silent, j.addresses[(rank+1)%j.size], other.addresses[rank], j.addresses[rank]}
	}
	for name, forge := range map[string]func(*localJob, int) []cardRail{
		"on one rail": func(j *localJob, rank int) []cardRail { return []cardRail{{"lo", addresses(j, rank)}} },
		"on a rail each": func(j *localJob, rank int) (card []cardRail) {
			for i, address := range addresses(j, rank) {
				card = append(card, cardRail{[]string{"silent", "wrong rank", "wrong job", "lo"}[i], []string{address}})
			}
			return card
		},
	} {
		t.Run(name, func(t *testing.T) {
			job := &localJob{size: 3, forge: forge}
			job.start(t, etcd, name)
			job.finish(t)
		})
	}
	other.finish(t)
}

// awaitHangUp returns what the rank said before it hung up.
func awaitHangUp(address string, say []byte) ([]byte, error) {
	conn, err := net.Dial("tcp", address)
	if err != nil {
		return nil, err
	}
	defer func() { _ = conn.Close() }() // the answer is in hand
	if err := conn.SetDeadline(time.Now().Add(30 * time.Second)); err != nil {
		return nil, err
	}
	_, _ = conn.Write(say) // the rank may hang up first
	answer, err := io.ReadAll(conn)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return nil, fmt.Errorf("the rank kept the connection: %w", err)
	}
	return answer, nil
}

// overhear returns a true hello to rank 0, which names the listener among its addresses.
func overhear(t *testing.T, job *localJob, listener net.Listener) []byte {
	job.each(t, barrier)
	conn, err := listener.Accept()
	job.ranks[0].Must(err)
	hello := make([]byte, wire.HelloSize)
	_, err = io.ReadFull(conn, hello)
	job.ranks[0].Must(errors.Join(err, conn.Close()))
	return hello
}

func TestStrangersAreDroppedWhileTheJobRuns(t *testing.T) {
	ranktest.Meanwhile(t, []string{"visited"}, visitAsStrangers)
}

func visitAsStrangers(t *testing.T, jobName string) {
	listener := swallower(t)
	job := &localJob{size: 2, forge: func(j *localJob, rank int) []cardRail {
		if rank == 1 {
			return honest(j, rank)
		}
		return append(honest(j, rank), cardRail{"overheard", []string{listener.Addr().String()}})
	}}
	job.start(t, etcdtest.Start(t), jobName)
	hello := overhear(t, job, listener)
	otherVersion := slices.Clone(hello)
	otherVersion[4]++

	var visits sync.WaitGroup
	for name, say := range map[string][]byte{
		"garbage":          bytes.Repeat([]byte("GET / HTTP/1.1\r\n"), 1<<16),
		"a wrong secret":   append(slices.Clone(hello), make([]byte, wire.ProofSize)...),
		"another version":  otherVersion,
		"an endless hello": append(wire.Preamble(), bytes.Repeat([]byte{0xff}, 16*mib)...),
		"half a hello":     hello[:20],
		"no proof":         hello,
		"silence":          nil,
	} {
		visits.Go(func() {
			start := time.Now()
			answer, err := awaitHangUp(job.addresses[0], say)
			if err != nil || len(answer) > wire.ReplySize+wire.ProofSize {
				t.Errorf("%s: the answer has %d bytes, and the error is %v", name, len(answer), err)
			}
			t.Logf("%s: dropped after %v", name, time.Since(start).Round(time.Millisecond))
		})
	}
	job.each(t, func(r *ranktest.Rank) {
		for round := range 20 {
			allToAll(r, round)
		}
	})
	visits.Wait()
	job.finish(t)
}

func TestAnOversizedFrameCostsOnlyItsLink(t *testing.T) {
	var once sync.Once
	job := &localJob{size: 2, forge: honest, beforeOpen: func(conn net.Conn, dialed bool) {
		if dialed {
			once.Do(func() {
				if _, err := conn.Write([]byte{wire.EnvelopeSize, 0xff, 0xff, 0xff}); err != nil {
					t.Error(err)
				}
			})
		}
	}}
	job.start(t, etcdtest.Start(t), "corrupted")
	job.each(t, func(r *ranktest.Rank) { transfer(r, ranktest.WordsIn(mib), 1) })
	job.finish(t)
}
