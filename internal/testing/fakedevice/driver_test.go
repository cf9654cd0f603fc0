package fakedevice

import (
	"fmt"
	"reflect"
	"runtime/debug"
	"strings"
	"testing"

	"github.com/muster-ft/muster/internal/base/datatype"
	"github.com/muster-ft/muster/internal/host/accel"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func panicOf(f func()) (text string) {
	defer func() { text = fmt.Sprint(recover()) }()
	f()
	return ""
}

func upload(a accel.Allocation, host []byte, offset, pitch, width, rows int) accel.Rect {
	to := accel.Place{Allocation: a, Offset: offset, Pitch: pitch}
	return accel.Rect{To: to, From: accel.Place{Host: host, Pitch: width}, Width: width, Rows: rows}
}

func TestEachBrokenRulePanics(t *testing.T) {
	host := make([]byte, 64)
	at := func(a accel.Allocation, offset int) accel.Place { return accel.Place{Allocation: a, Offset: offset} }
	for _, c := range []struct {
		want  string
		abuse func(*Driver, accel.Allocation)
	}{
		{"out of bounds", func(d *Driver, a accel.Allocation) { _ = d.Copy(upload(a, host, 1, 0, 64, 1)) }},
		{"out of bounds", func(d *Driver, a accel.Allocation) { _ = d.Copy(upload(a, host, 0, 31, 3, 3)) }},
		{"out of bounds", func(d *Driver, a accel.Allocation) { _ = d.Copy(upload(a, host[:7], 0, 0, 8, 1)) }},
		{"empty", func(d *Driver, a accel.Allocation) { _ = d.Copy(upload(a, host, 0, 0, 0, 1)) }},
		{"onto itself", func(d *Driver, a accel.Allocation) {
			_ = d.Copy(accel.Rect{To: at(a, 7), From: at(a, 0), Width: 8, Rows: 1})
		}},
		{"misaligned", func(d *Driver, a accel.Allocation) {
			_ = d.Reduce(datatype.Sum, reflect.Int32, at(a, 0), at(a, 0), at(a, 9), 8)
		}},
		{"was freed", func(d *Driver, a accel.Allocation) { d.Free(a); _ = d.Copy(upload(a, host, 0, 0, 1, 1)) }},
		{"Free with a copy", func(d *Driver, a accel.Allocation) { _ = d.Copy(upload(a, host, 0, 0, 1, 1)); d.Free(a) }},
		{"Close with a copy", func(d *Driver, a accel.Allocation) { _ = d.Copy(upload(a, host, 0, 0, 1, 1)); _ = d.Close() }},
		{"events leaked", func(d *Driver, _ accel.Allocation) { must(d.Record()); _ = d.Close() }},
		{"allocations leaked", func(d *Driver, _ accel.Allocation) { _ = d.Close() }},
		{"was released", func(d *Driver, _ accel.Allocation) { e := must(d.Record()); d.Release(e); must(d.Query(e)) }},
		{"after Close", func(d *Driver, a accel.Allocation) { d.Free(a); _ = d.Close(); must(d.Record()) }},
		{"invalid memory address", func(_ *Driver, a accel.Allocation) {
			defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
			host[0] = accel.Addresses(a.Address, a.Size)[0]
		}},
	} {
		d := Open(0)
		d.Pause()
		a := must(d.Alloc(len(host)))
		if got := panicOf(func() { c.abuse(d, a) }); !strings.Contains(got, c.want) {
			t.Errorf("the panic is %q, want %q", got, c.want)
		}
	}
}

func TestACopyTouchesTheHostOnlyWhenItRuns(t *testing.T) {
	d, in, out := Open(0), []byte{1}, []byte{0}
	resume := d.Pause()
	up := upload(must(d.Alloc(1)), in, 0, 1, 1, 1)
	if d.Copy(up) != nil || d.Copy(accel.Rect{To: accel.Place{Host: out}, From: up.To, Width: 1, Rows: 1}) != nil {
		t.Fatal("a copy was refused")
	}
	e := must(d.Record())
	if in[0] = 2; must(d.Query(e)) || out[0] != 0 {
		t.Fatal("a copy ran in the pause")
	}
	if resume(); !must(d.Query(e)) || out[0] != 2 {
		t.Fatalf("the copies gave %d", out[0])
	}
}
