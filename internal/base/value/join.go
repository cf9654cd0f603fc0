package value

import (
	"bytes"
	"encoding/gob"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
)

var errMalformed = errors.New("it is malformed")

// joiner reads what a splitter wrote. As with gob, the two types need only be alike, and reading into
// the zero Value discards.
type joiner struct {
	*gob.Decoder
	rest *bytes.Reader
}

// allocate is indirect that makes what nil pointers lack.
func allocate(v reflect.Value) reflect.Value {
	for ; v.Kind() == reflect.Pointer; v = v.Elem() {
		if v.IsNil() {
			v.Set(reflect.New(v.Type().Elem()))
		}
	}
	return v
}

// head checks a length against the message, in which each element takes a byte or more.
func (j joiner) head(most int) (h head) {
	must(j.Decode(&h))
	if h.Len < 0 || h.Len > min(most, j.rest.Len()) {
		panic(errMalformed)
	}
	return h
}

func (j joiner) whole(v reflect.Value) {
	if v.IsValid() {
		v = v.Addr()
	}
	must(j.DecodeValue(v))
}

func (j joiner) get(v reflect.Value, depth int) {
	h := j.head(j.rest.Len())
	if h.Kind == reflect.Invalid {
		j.whole(v)
		return
	}
	if depth == maxDepth {
		panic(errMalformed)
	}
	v = allocate(v)
	if v.IsValid() && (v.Kind() != h.Kind || h.Kind == reflect.Array && v.Len() != h.Len || decodesItself(v.Type())) {
		panic(fmt.Errorf("a large %v does not fit a %v", h.Kind, v.Type()))
	}
	switch h.Kind {
	case reflect.Struct:
		j.getStruct(v, h, depth+1)
	case reflect.Interface:
		j.whole(v)
		var concrete reflect.Value
		if v.IsValid() {
			concrete = reflect.New(v.Elem().Type()).Elem()
		}
		j.get(concrete, depth+1)
		if v.IsValid() {
			v.Set(concrete)
		}
	default:
		j.getElements(v, h, depth+1)
	}
}

func (j joiner) getStruct(v reflect.Value, h head, depth int) {
	for _, name := range h.Fields {
		j.get(fieldOf(v, name), depth)
	}
	has := func(name string) bool {
		field, ok := v.Type().FieldByName(name)
		return ok && field.IsExported()
	}
	if names := slices.Concat(h.Fields, h.Empty); v.IsValid() && v.NumField() > 0 && !slices.ContainsFunc(names, has) {
		panic(fmt.Errorf("%v has none of the fields %v", v.Type(), names))
	}
}

func fieldOf(v reflect.Value, name string) reflect.Value {
	if !v.IsValid() {
		return v
	}
	field, ok := v.Type().FieldByName(name)
	if !ok || !field.IsExported() {
		return reflect.Value{}
	}
	for _, i := range field.Index {
		v = allocate(v).Field(i)
	}
	return v
}

// getElements fills a slice, an array, a string or a map.
func (j joiner) getElements(v reflect.Value, all head, depth int) {
	n := all.Len
	var text strings.Builder
	switch v.Kind() {
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), n, n))
	case reflect.Map:
		v.Set(reflect.MakeMapWithSize(v.Type(), n))
	case reflect.String:
		text.Grow(n)
		defer func() { v.SetString(text.String()) }()
	default:
	}
	for done := 0; done < n; {
		h := j.head(n - done)
		switch kind := v.Kind(); {
		case h.Len == 0:
			j.getElement(v, done, all.Kind == reflect.Map, depth)
		case kind == reflect.String:
			j.whole(v)
			text.WriteString(v.String())
		case kind == reflect.Slice || kind == reflect.Array:
			// gob decodes into the memory of a slice that has room.
			run := addressable(v.Slice3(done, done, done+h.Len))
			j.whole(run)
			if run.Len() != h.Len {
				panic(errMalformed)
			}
		default:
			j.whole(v) // which adds to a map
		}
		done += max(h.Len, 1)
	}
}

// getElement reads one that is heavy by itself.
func (j joiner) getElement(v reflect.Value, i int, keyed bool, depth int) {
	var key, element reflect.Value
	if v.Kind() == reflect.Map {
		key, element = reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
	} else if v.IsValid() {
		element = v.Index(i)
	}
	if keyed {
		j.get(key, depth)
	}
	j.get(element, depth)
	if key.IsValid() {
		v.SetMapIndex(key, element)
	}
}
