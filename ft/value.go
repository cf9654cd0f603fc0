package ft

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"reflect"

	"github.com/muster-ft/muster/internal/comm"
	"github.com/muster-ft/muster/internal/fault"
	"github.com/muster-ft/muster/pml"
)

// A value's message starts with one of these. gob has no encoding for nil.
const (
	gobValue = "gob:"
	nilValue = "nil:"
)

// SendValue sends any value that [encoding/gob] can encode in less than 2 GiB, or a nil pointer.
func SendValue[T any](ctx context.Context, c *Comm, v T, dst, tag int) error {
	const op = "SendValue"
	encoded, err := encodeValue(&v)
	if err != nil {
		return newError(op, c.Rank(), fault.Invalid("encoding a %v: %v", reflect.TypeFor[T](), err))
	}
	return c.send(ctx, Slice(encoded), &pml.Op{Name: op, Rank: dst, Tag: tag, Attended: true})
}

// RecvValue receives what SendValue sent. A message that is no T is consumed, and is [ErrInvalid].
func RecvValue[T any](ctx context.Context, c *Comm, src, tag int) (T, Status, error) {
	const op = "RecvValue"
	var v, zero T
	m, err := c.claim(ctx, op, src, tag)
	if err != nil {
		return zero, Status{}, err
	}
	var encoded []byte
	if m.status.Bytes <= comm.MaxAllocated {
		encoded = make([]byte, m.status.Bytes)
	}
	status, err := m.receive(ctx, op, Slice(encoded))
	if err != nil || src == ProcNull {
		return zero, status, err
	}
	if err := decodeValue(encoded, &v); err != nil {
		return zero, status, newError(op, c.rank,
			fault.Invalid("the message from rank %d is not a %v: %v", status.Source, reflect.TypeFor[T](), err))
	}
	return v, status, nil
}

func mayBeNil[T any]() bool {
	kind := reflect.TypeFor[T]().Kind()
	return kind == reflect.Pointer || kind == reflect.Interface
}

// catch turns the panics with which gob refuses some values into errors.
func catch(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("%v", cause)
	}
}

func encodeValue[T any](v *T) (_ []byte, err error) {
	defer catch(&err)
	if mayBeNil[T]() && reflect.ValueOf(v).Elem().IsNil() {
		return []byte(nilValue), nil
	}
	if cyclic(reflect.ValueOf(v), map[reference]bool{}) {
		return nil, errors.New("it refers to itself")
	}
	encoded := bytes.NewBufferString(gobValue)
	if err = gob.NewEncoder(encoded).Encode(v); err == nil && encoded.Len() > comm.MaxAllocated {
		err = errors.New("it takes 2 GiB or more")
	}
	return encoded.Bytes(), err
}

func decodeValue[T any](encoded []byte, v *T) (err error) {
	defer catch(&err)
	if body, ok := bytes.CutPrefix(encoded, []byte(gobValue)); ok {
		return gob.NewDecoder(bytes.NewReader(body)).Decode(v)
	}
	switch {
	case string(encoded) != nilValue:
		return errors.New("it did not come from SendValue")
	case !mayBeNil[T]():
		return errors.New("it is nil")
	}
	return nil
}
