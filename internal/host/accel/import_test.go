package accel_test

import (
	"encoding/binary"
	"slices"
	"testing"

	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/base/wire"
	"github.com/muster-ft/muster/internal/host/accel"
	"github.com/muster-ft/muster/internal/testing/fakedevice"
)

const shareable = fakedevice.ShareableBytes

func (r *rig) imported(handle []byte) (x accel.Extent, err error) {
	result := make(chan error, 1)
	r.must(r.Import(handle, func(found accel.Extent, err error) { x = found; result <- err }))
	err = r.await(result)
	return x, err
}

func (r *rig) awaitAllocations(n int) {
	r.Helper()
	r.eventually("the mappings to go", func() bool { return r.fake.Allocations() == n })
}

func TestAMappingOutlivesItsOwnerUntilItsLastUse(t *testing.T) {
	for name, end := range map[string]func(accel.Extent) error{
		"Free":  accel.Extent.Free,
		"Close": func(x accel.Extent) error { return x.Device().Close() },
	} {
		t.Run(name, func(t *testing.T) {
			owner, reader := newRig(t, accel.Config{}), newRig(t, accel.Config{})
			whole := owner.alloc(shareable)
			x := whole.Part(5, shareable).Strided(100, 7, 11).Part(3, 650)
			data, handle := owner.fill(x), x.Handle()
			target := reader.begin(reader.alloc(len(data)))
			first, err := reader.imported(handle)
			reader.must(err)
			second, err := reader.imported(handle)
			reader.must(err)
			if second.End(); reader.fake.Allocations() != 2 {
				t.Fatal("the allocation was mapped twice")
			}

			owner.must(end(whole))
			reader.eventually("the reader to be told", func() bool {
				x, err := reader.imported(handle)
				if err == nil {
					x.End()
				}
				return err != nil
			})
			reader.want(reader.Close(), fault.ErrInvalid)
			reader.must(reader.await(reader.copy(target, first)))
			reader.holds(target, data)
			first.End()
			target.End()
			reader.awaitAllocations(1)
		})
	}
}

func TestAReaderClosesWithoutItsOwner(t *testing.T) {
	owner, reader := newRig(t, accel.Config{}), newRig(t, accel.Config{})
	x := owner.alloc(shareable)
	mapped, err := reader.imported(x.Handle())
	reader.must(err)
	mapped.End()
	reader.must(reader.await(aside(reader.Close)))
	owner.holds(x, owner.fill(x))
}

func TestADeviceMapsOnlySoManyAllocations(t *testing.T) {
	owner, reader := newRig(t, accel.Config{}), newRig(t, accel.Config{})
	maps := func(x accel.Extent) bool {
		mapped, err := reader.imported(x.Handle())
		if err == nil {
			mapped.End()
		}
		return err == nil
	}
	var all []accel.Extent
	for i := range accel.MaxMappings + 1 {
		if all = append(all, owner.alloc(shareable)); maps(all[i]) != (i < accel.MaxMappings) {
			t.Fatalf("allocation %d is on the wrong side of the limit", i)
		}
	}
	if !maps(all[0]) {
		t.Fatal("a mapping is refused at the limit")
	}
	owner.must(all[0].Free())
	reader.eventually("room for another", func() bool { return maps(all[accel.MaxMappings]) })
}

func TestOnlyLargeMemoryOfAnOpenDeviceIsShared(t *testing.T) {
	open, private := newRig(t, accel.Config{}), newRig(t, accel.Config{Private: true})
	if !open.alloc(shareable).Shared() || open.alloc(shareable-1).Shared() || private.alloc(shareable).Shared() {
		t.Error("the wrong memory is shared")
	}
	if !open.Imports() || private.Imports() {
		t.Error("the wrong device imports")
	}
}

func TestARefusalToShareIsNoFailure(t *testing.T) {
	for _, call := range []fakedevice.Call{fakedevice.Export, fakedevice.Import} {
		owner, reader := newRig(t, accel.Config{}), newRig(t, accel.Config{})
		owner.fake.Inject(call, errInjected)
		reader.fake.Inject(call, errInjected)
		x, own := owner.alloc(shareable), reader.alloc(8)
		if _, err := reader.imported(x.Handle()); err == nil {
			t.Fatalf("an import went through without %v", call)
		}
		owner.holds(x, owner.fill(x))
		reader.holds(own, reader.fill(own))
	}
}

func TestABadHandleMapsNothingOutsideItsAllocation(t *testing.T) {
	owner, reader := newRig(t, accel.Config{}), newRig(t, accel.Config{})
	good := owner.alloc(shareable).Handle()
	for _, malformed := range [][]byte{nil, good[1:], append(slices.Clone(good), 0)} {
		reader.want(reader.Import(malformed, func(accel.Extent, error) { t.Error("it was answered") }), wire.ErrMalformed)
	}
	// A token of zeros is all that is changed of the texts, so that only the owner's socket is dialed.
	const numbers, tokenBytes = 5, 26
	first := len(good) - 8*numbers
	bad := [][]byte{slices.Concat(good[:first-tokenBytes], make([]byte, tokenBytes), good[first:])}
	for field := range numbers {
		for _, value := range []uint64{shareable + 1, 1 << 62, 1 << 63} {
			handle := slices.Clone(good)
			binary.LittleEndian.PutUint64(handle[first+8*field:], value)
			bad = append(bad, handle)
		}
	}
	for _, handle := range bad {
		if _, err := reader.imported(handle); err == nil {
			t.Fatalf("the handle %x was accepted", handle)
		}
	}
}
