package device

import (
	"context"
	"reflect"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/base/datatype"
	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/host/accel"
	"github.com/muster-ft/muster/internal/mpi/bridge"
)

// An Array is a range of elements in a device's memory. Like a slice it is a view, and is passed by value. Its
// elements are those of an [ft.Buffer]. The zero Array is empty.
type Array[T any] accel.Array

// Alloc returns n zeroed elements. The garbage collector does not free them.
func Alloc[T any](d *Device, n int) (Array[T], error) {
	inner, err := d.open()
	var a accel.Array
	if err == nil {
		a, err = accel.NewArray[T](n, inner.Alloc)
	}
	return Array[T](a), wrap("device.Alloc", err)
}

// extent checks the elements each time, because Go lets a program convert one Array type to any other.
func (a Array[T]) extent() (accel.Extent, error) {
	x, err := accel.Array(a).Extent()
	if x.Size() == 0 {
		return x, err
	}
	none, t, start := datatype.Slice([]T(nil)), reflect.TypeFor[T](), x.Place()
	switch err = none.Err(); {
	case err != nil:
	case t.Size() == 0 || x.Size()%none.ElementSize() != 0 || (start.Address+uintptr(start.Offset))%uintptr(t.Align()) != 0:
		err = fault.Invalid("the array's %d bytes are not whole, aligned elements of %v", x.Size(), t)
	default:
		return x, nil
	}
	return accel.Extent{}, err
}

func elementSize[T any]() int { return datatype.Slice([]T(nil)).ElementSize() }

// Len returns the number of elements.
func (a Array[T]) Len() int {
	x, _ := a.extent() // one that is in error is empty
	return x.Size() / elementSize[T]()
}

// Slice returns the elements from low up to high. If the array has no such range, whatever uses the result fails
// with [ft.ErrInvalid].
func (a Array[T]) Slice(low, high int) Array[T] {
	x, err := a.extent()
	if err == nil && (low < 0 || high < low || high > a.Len()) {
		err = fault.Invalid("Slice(%d, %d) is not a range of the array's %d elements", low, high, a.Len())
	}
	return Array[T](accel.ArrayOf(x.Part(low*elementSize[T](), high*elementSize[T]()), err))
}

// On returns the array with the stream on which the program works on it.
func (a Array[T]) On(s Stream) Array[T] {
	x, err := a.extent()
	return Array[T](accel.ArrayOf(x.On(accel.Stream(s)), err))
}

// Buffer describes all of the array.
func (a Array[T]) Buffer() ft.Buffer { return a.Strided(1, a.Len(), a.Len()) }

// Strided is [ft.Strided] for the array.
func (a Array[T]) Strided(count, block, stride int) ft.Buffer {
	x, err := a.extent()
	b, size := datatype.Refused(err), elementSize[T]()
	if err == nil {
		b = datatype.Strided(datatype.Cast[T](x.Addresses()), count, block, stride)
		b = datatype.Resident(b, x.Strided(count, block*size, stride*size))
	}
	return bridge.PublicBuffer(b).(ft.Buffer)
}

// Read copies the array to dst, which has its length, once the work on its stream has ended. If ctx ends it still
// waits for the copies that have started, so dst is the caller's again when it returns. After an error dst is undefined.
func (a Array[T]) Read(ctx context.Context, dst []T) error {
	return wrap("Array.Read", a.copy(ctx, dst, accel.Extent.Read))
}

// Write is the reverse of Read. After an error the array's elements are undefined.
func (a Array[T]) Write(ctx context.Context, src []T) error {
	return wrap("Array.Write", a.copy(ctx, src, accel.Extent.Write))
}

func (a Array[T]) copy(ctx context.Context, host []T, move func(accel.Extent, context.Context, []byte) error) error {
	x, err := a.extent()
	switch {
	case err != nil:
		return err
	case ctx == nil:
		return fault.Invalid("the context is nil")
	case len(host) != a.Len():
		return fault.Invalid("the slice has %d elements, and the array %d", len(host), a.Len())
	case len(host) == 0:
		return nil
	}
	return move(x, ctx, datatype.Slice(host).Extent())
}

// Free releases a whole array that Alloc returned, or forgets one that a driver's Wrap did. It fails with
// [ft.ErrInvalid] while an operation uses any of it. Afterwards operations on it fail in the same way.
func (a Array[T]) Free() error {
	x, err := a.extent()
	if err == nil && x.Device() != nil {
		err = x.Free()
	}
	return wrap("Array.Free", err)
}
