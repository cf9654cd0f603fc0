// Package value encodes Go values for messages, with gob.
package value

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"math"
	"reflect"

	"github.com/muster-ft/muster/internal/base/datatype"
)

// A value's message starts with one of these. gob has no encoding for nil.
const (
	gobValue   = "gob:"
	splitValue = "cut:"
	nilValue   = "nil:"
)

func mayBeNil[T any]() bool {
	kind := reflect.TypeFor[T]().Kind()
	return kind == reflect.Pointer || kind == reflect.Interface
}

// catch turns the panics with which gob refuses some values into errors.
func catch(err *error) {
	switch cause := recover().(type) {
	case nil:
	case error:
		*err = cause
	default:
		*err = fmt.Errorf("%v", cause)
	}
}

// Encode gives less than 2 GiB, or an error.
func Encode[T any](v *T) ([]byte, error) { return EncodeContext(context.Background(), v) }

// EncodeContext is Encode that gives up a heavy value, with the context's error, when ctx ends.
func EncodeContext[T any](ctx context.Context, v *T) ([]byte, error) {
	return encode(ctx, v, pieceBytes)
}

func encode[T any](ctx context.Context, v *T, piece int) (_ []byte, err error) {
	defer catch(&err)
	value := reflect.ValueOf(v)
	if mayBeNil[T]() && value.Elem().IsNil() {
		return []byte(nilValue), nil
	}
	if cyclic(value, map[reference]bool{}) {
		return nil, errors.New("it refers to itself")
	}
	if light(value, piece) {
		out := output{ctx: context.Background()}
		must(gob.NewEncoder(&out).EncodeValue(innermost(value)))
		return out.join(gobValue)
	}
	out := output{ctx: ctx}
	splitter{gob.NewEncoder(&out), piece}.put(value, 0)
	return out.join(splitValue)
}

// output keeps what is written in pieces, since growing one slice would copy it again and again.
type output struct {
	ctx    context.Context
	pieces [][]byte
	size   int
}

func (o *output) Write(p []byte) (int, error) {
	if len(p) > math.MaxInt32-len(gobValue)-o.size {
		return 0, errors.New("it takes 2 GiB or more")
	}
	o.pieces, o.size = append(o.pieces, datatype.Clone(p)), o.size+len(p)
	return len(p), o.ctx.Err()
}

func (o *output) join(prefix string) ([]byte, error) {
	all := append(make([]byte, 0, len(prefix)+o.size), prefix...)
	for _, piece := range o.pieces {
		if err := o.ctx.Err(); err != nil {
			return nil, err
		}
		all = datatype.Append(all, piece)
	}
	return all, nil
}

// Decode reads what Encode gave.
func Decode[T any](encoded []byte, v *T) (err error) {
	defer catch(&err)
	if body, ok := bytes.CutPrefix(encoded, []byte(gobValue)); ok {
		return gob.NewDecoder(bytes.NewReader(body)).Decode(v)
	}
	if body, ok := bytes.CutPrefix(encoded, []byte(splitValue)); ok {
		rest := bytes.NewReader(body)
		joiner{gob.NewDecoder(rest), rest}.get(reflect.ValueOf(v).Elem(), 0)
		return nil
	}
	switch {
	case string(encoded) != nilValue:
		return errors.New("it did not come from SendValue")
	case !mayBeNil[T]():
		return errors.New("it is nil")
	}
	return nil
}
