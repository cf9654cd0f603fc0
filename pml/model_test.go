package pml_test

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/muster-ft/muster/internal/base/datatype"
	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/msg/p2p"
	"github.com/muster-ft/muster/pml"
)

// A layout is a way to lay a message out in memory.
type layout int

const (
	contiguous layout = iota
	strided
	indexed
	layouts
)

// blockSize divides every size in a program but the smallest.
const blockSize = 100

// untouched fills what a receive must not write.
const untouched = 0xa5

// lay returns memory that holds data in a layout, with untouched gaps, and the buffer that describes it.
func (l layout) lay(data []byte) ([]byte, datatype.Buffer) {
	const stride = blockSize + 7
	blocks := len(data) / blockSize
	if l == contiguous || blocks == 0 {
		memory := append(bytes.Clone(data), untouched)
		return memory, datatype.Slice(memory[:len(data)])
	}
	memory := bytes.Repeat([]byte{untouched}, blocks*stride)
	offsets := make([]int, blocks)
	for i := range offsets {
		if offsets[i] = i * stride; l == indexed {
			offsets[i] = (blocks - 1 - i) * stride
		}
		copy(memory[offsets[i]:], data[i*blockSize:][:blockSize])
	}
	if l == strided {
		return memory, datatype.Strided(memory, blocks, blockSize, stride)
	}
	return memory, datatype.Indexed(memory, offsets, slices.Repeat([]int{blockSize}, blocks))
}

// operation is a send or a receive that has begun.
type operation struct {
	step
	request pml.Request // spent for a buffered send
	memory  []byte
	partner *operation
}

func (o *operation) data() []byte { return noise[o.Salt:][:o.Size] }

// model is MPI matching at one rank: two lists, searched from the front.
type model struct{ posted, unexpected []*operation }

func accepts(receive, send *operation) bool {
	return (receive.From == send.From || receive.From == p2p.AnySource) && (receive.Tag == send.Tag || receive.Tag == p2p.AnyTag)
}

func (m *model) arrive(send *operation) {
	meet(send, &m.posted, &m.unexpected, func(receive *operation) bool { return accepts(receive, send) })
}

func (m *model) post(receive *operation) {
	meet(receive, &m.unexpected, &m.posted, func(send *operation) bool { return accepts(receive, send) })
}

func meet(o *operation, theirs, ours *[]*operation, matches func(*operation) bool) {
	i := slices.IndexFunc(*theirs, matches)
	if i < 0 {
		*ours = append(*ours, o)
		return
	}
	o.partner, (*theirs)[i].partner = (*theirs)[i], o
	*theirs = slices.Delete(*theirs, i, i+1)
}

func (m *model) withdraw(o *operation) {
	is := func(other *operation) bool { return other == o }
	m.posted, m.unexpected = slices.DeleteFunc(m.posted, is), slices.DeleteFunc(m.unexpected, is)
}

// verify compares how a receive ended with what the model matched it to.
func (o *operation) verify(status p2p.Status, err error) error {
	want := bytes.Repeat([]byte{untouched}, o.Size)
	wantStatus, wantErr := status, fault.ErrCanceled
	if send := o.partner; send != nil {
		n := copy(want, send.data())
		wantStatus, wantErr = p2p.Status{Source: send.From, Tag: send.Tag, Count: n, Bytes: n}, nil
		if n < send.Size {
			wantErr = fault.ErrTruncated
		}
	}
	if status != wantStatus || !errors.Is(err, wantErr) {
		return fmt.Errorf("%+v gave %+v, %w; the model says %+v, %w", o.step, status, err, wantStatus, wantErr)
	}
	if memory, _ := o.Layout.lay(want); !bytes.Equal(o.memory, memory) {
		return fmt.Errorf("%+v has the wrong bytes in its buffer or its gaps", o.step)
	}
	return nil
}
