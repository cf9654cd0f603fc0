// Package value encodes Go values for messages, with gob.
package value

import (
	"bytes"
	"encoding/gob"
	"errors"
	"fmt"
	"math"
	"reflect"
)

// A value's message starts with one of these. gob has no encoding for nil.
const (
	gobValue = "gob:"
	nilValue = "nil:"
)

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

// Encode gives less than 2 GiB, or an error.
func Encode[T any](v *T) (_ []byte, err error) {
	defer catch(&err)
	if mayBeNil[T]() && reflect.ValueOf(v).Elem().IsNil() {
		return []byte(nilValue), nil
	}
	if cyclic(reflect.ValueOf(v), map[reference]bool{}) {
		return nil, errors.New("it refers to itself")
	}
	encoded := bytes.NewBufferString(gobValue)
	if err = gob.NewEncoder(encoded).Encode(v); err == nil && encoded.Len() > math.MaxInt32 {
		err = errors.New("it takes 2 GiB or more")
	}
	return encoded.Bytes(), err
}

// Decode reads what Encode gave.
func Decode[T any](encoded []byte, v *T) (err error) {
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
