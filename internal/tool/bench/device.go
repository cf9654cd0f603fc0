package bench

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/ft/device"
)

// Stamping device memory would take a kernel, so these benchmarks leave their buffers alone while the clock runs.

// OnDevice lists the benchmarks whose buffers are in the memory of Options.Device, in the order in which they run.
var OnDevice = []Benchmark{
	copyBenchmark,
	onDevice("latency", measureDeviceLatency),
	onDevice("bandwidth", measureDeviceBandwidth),
	onDevice("rate", measureDeviceRate),
	onDevice("ring", measureDeviceRing),
	onDevice("column", measureDeviceColumn),
	onDevice("allreduce", measureDeviceAllreduce),
	onDevice("bcast", measureDeviceBcast),
	onDevice("allgather", measureDeviceAllgather),
	onDevice("alltoall", measureDeviceAlltoall),
}

func onDevice(name string, measure measurement) Benchmark {
	b := All[slices.IndexFunc(All, called(name))]
	b.title, b.measure = "Device "+b.title, measure
	return b
}

// SelectOnDevice is Select for OnDevice.
func SelectOnDevice(names []string) ([]Benchmark, error) {
	return selectFrom(OnDevice, All, "cannot take device buffers", names)
}

// deviceBuffers are a trial's memory on the device. Element i of send is pattern(rank, i), and recv starts as 0.
type deviceBuffers[T element] struct{ send, recv device.Array[T] }

// pattern is never 0, and its period is prime so that misplaced data shows.
func pattern[T element](rank, i int) T { return T(1 + (i+7*rank)%251) }

// withDeviceBuffers measures with buffers of the given lengths, and then checks that element i of recv is want(i).
func withDeviceBuffers[T element](
	ctx context.Context, t trial, sent, received int, want func(i int) T, measure func(deviceBuffers[T]) ([]float64, error),
) (values []float64, err error) {
	var b deviceBuffers[T]
	defer func() { err = errors.Join(err, b.send.Free(), b.recv.Free()) }()
	if b.send, err = device.Alloc[T](t.device, sent); err != nil {
		return nil, err
	}
	if b.recv, err = device.Alloc[T](t.device, received); err != nil {
		return nil, err
	}
	host, rank := make([]T, max(sent, received)), t.comm.Rank()
	for i := range sent {
		host[i] = pattern[T](rank, i)
	}
	if err := b.send.Write(ctx, host[:sent]); err != nil {
		return nil, err
	}
	if values, err = measure(b); err != nil {
		return nil, err
	}
	if err := b.recv.Read(ctx, host[:received]); err != nil {
		return nil, err
	}
	return values, verifyEach(host[:received], want)
}

func verifyEach[T element](arrived []T, want func(i int) T) error {
	for i, got := range arrived {
		if got != want(i) {
			return fmt.Errorf("element %d of %d arrived as %v, not %v", i, len(arrived), got, want(i))
		}
	}
	return nil
}

func sentBy(rank int) func(int) byte { return func(i int) byte { return pattern[byte](rank, i) } }

// timeDevicePair repeats a step at ranks 0 and 1. Any others sit idle in the closing barrier.
func timeDevicePair(ctx context.Context, t trial, step func() error) (time.Duration, error) {
	if err := t.comm.Barrier(ctx); err != nil {
		return 0, err
	}
	start := time.Now()
	for i := -t.warmup; i < t.timed && t.comm.Rank() < 2; i++ {
		if i == 0 {
			start = time.Now()
		}
		if err := step(); err != nil {
			return 0, err
		}
	}
	return time.Since(start), t.comm.Barrier(ctx)
}

func measureDeviceLatency(ctx context.Context, t trial) ([]float64, error) {
	c, peer, size := t.comm, 1-t.comm.Rank(), t.bytes
	if peer < 0 {
		size = 0
	}
	return withDeviceBuffers(ctx, t, size, size, sentBy(peer), func(b deviceBuffers[byte]) ([]float64, error) {
		send, recv := b.send.Buffer(), b.recv.Buffer()
		elapsed, err := timeDevicePair(ctx, t, func() (err error) {
			for sender := 0; sender < 2 && err == nil; sender++ {
				if sender == peer {
					_, err = c.Recv(ctx, recv, peer, dataTag)
				} else {
					err = c.Send(ctx, send, peer, dataTag)
				}
			}
			return err
		})
		return t.latency(elapsed), err
	})
}

func measureDeviceBandwidth(ctx context.Context, t trial) ([]float64, error) {
	values, err := measureDeviceRate(ctx, t)
	if err != nil {
		return nil, err
	}
	return values[:1], nil
}

func measureDeviceRate(ctx context.Context, t trial) ([]float64, error) {
	c := t.comm
	messages, buffers := t.window()
	var sent, received int
	switch c.Rank() {
	case 0:
		sent = buffers * t.bytes
	case 1:
		received = buffers * t.bytes
	}
	return withDeviceBuffers(ctx, t, sent, received, sentBy(0), func(b deviceBuffers[byte]) ([]float64, error) {
		window := make([]ft.Request, messages)
		elapsed, err := timeDevicePair(ctx, t, func() error {
			for i := range window {
				if at := i % buffers * t.bytes; c.Rank() == 0 {
					window[i] = c.Isend(b.send.Slice(at, at+t.bytes).Buffer(), 1, dataTag)
				} else {
					window[i] = c.Irecv(b.recv.Slice(at, at+t.bytes).Buffer(), 0, dataTag)
				}
			}
			if err := ft.WaitAll(ctx, window...); err != nil {
				return err
			}
			if c.Rank() == 1 {
				return c.Send(ctx, ft.Buffer{}, 0, replyTag)
			}
			_, err := c.Recv(ctx, ft.Buffer{}, 1, replyTag)
			return err
		})
		return t.rates(elapsed), err
	})
}

// timeOnDevice times a call at all ranks.
func timeOnDevice[T element](
	ctx context.Context, t trial, sent, received int, want func(int) T, call func(send, recv ft.Buffer) error,
) ([]float64, error) {
	return withDeviceBuffers(ctx, t, sent, received, want, func(b deviceBuffers[T]) ([]float64, error) {
		send, recv := b.send.Buffer(), b.recv.Buffer()
		return timeSteps(ctx, t, func(byte) error { return call(send, recv) })
	})
}

func measureDeviceRing(ctx context.Context, t trial) ([]float64, error) {
	next, previous := neighbours(t.comm)
	return timeOnDevice(ctx, t, t.bytes, t.bytes, sentBy(previous), func(send, recv ft.Buffer) error {
		return ft.WaitAll(ctx, t.comm.Irecv(recv, previous, dataTag), t.comm.Isend(send, next, dataTag))
	})
}

func measureDeviceColumn(ctx context.Context, t trial) ([]float64, error) {
	next, previous := neighbours(t.comm)
	want := func(i int) float64 {
		if i%columnStride != 0 {
			return 0
		}
		return pattern[float64](previous, i)
	}
	count := t.bytes / 8
	return withDeviceBuffers(ctx, t, count*columnStride, count*columnStride, want, func(b deviceBuffers[float64]) ([]float64, error) {
		send, recv := b.send.Strided(count, 1, columnStride), b.recv.Strided(count, 1, columnStride)
		return timeSteps(ctx, t, func(byte) error {
			_, err := t.comm.Sendrecv(ctx, send, next, dataTag, recv, previous, dataTag)
			return err
		})
	})
}

func measureDeviceAllreduce(ctx context.Context, t trial) ([]float64, error) {
	ranks := t.comm.Size()
	want := func(i int) (sum float64) {
		for rank := range ranks {
			sum += pattern[float64](rank, i)
		}
		return sum
	}
	return timeOnDevice(ctx, t, t.bytes/8, t.bytes/8, want, func(send, recv ft.Buffer) error {
		return t.comm.Allreduce(ctx, send, recv, ft.Sum)
	})
}

func measureDeviceBcast(ctx context.Context, t trial) ([]float64, error) {
	root, sent, received := t.comm.Rank() == 0, 0, t.bytes
	if root {
		sent, received = received, sent
	}
	return timeOnDevice(ctx, t, sent, received, sentBy(0), func(send, recv ft.Buffer) error {
		if root {
			recv = send
		}
		if err := t.comm.Bcast(ctx, recv, 0); err != nil || t.osu {
			return err
		}
		return t.comm.Barrier(ctx)
	})
}

func measureDeviceAllgather(ctx context.Context, t trial) ([]float64, error) {
	want := func(i int) byte { return pattern[byte](i/t.bytes, i%t.bytes) }
	return timeOnDevice(ctx, t, t.bytes, t.comm.Size()*t.bytes, want, func(send, recv ft.Buffer) error {
		return t.comm.Allgather(ctx, send, recv)
	})
}

func measureDeviceAlltoall(ctx context.Context, t trial) ([]float64, error) {
	size, mine := t.comm.Size()*t.bytes, t.comm.Rank()*t.bytes
	want := func(i int) byte { return pattern[byte](i/t.bytes, mine+i%t.bytes) }
	return timeOnDevice(ctx, t, size, size, want, func(send, recv ft.Buffer) error {
		return t.comm.Alltoall(ctx, send, recv)
	})
}
