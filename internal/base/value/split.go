package value

import (
	"encoding/gob"
	"reflect"
)

// gob builds each of its messages by appending, and the runtime cannot preempt a copy. So a heavy value
// goes as a stream of light ones: a head, and then the parts that it announces.

const (
	pieceBytes = 4 << 20
	// What lies deeper than maxDepth, such as the tail of a long list, goes whole.
	maxDepth = 32
)

// head begins a part of the stream.
type head struct {
	// Kind is that of a heavy value. It is zero before a light value, a run of elements or a batch of entries.
	Kind reflect.Kind
	// Len counts the elements or entries of either.
	Len int
	// Fields follow, and Empty are those that gob would leave out for their values.
	Fields, Empty []string
}

type splitter struct {
	*gob.Encoder
	piece int
}

// must panics as gob itself does for some values, and Encode catches both.
func must(err error) {
	if err != nil {
		panic(err)
	}
}

// indirect follows pointers, as gob does. It returns the zero Value for nil.
func indirect(v reflect.Value) reflect.Value {
	for v.Kind() == reflect.Pointer {
		v = v.Elem()
	}
	return v
}

// innermost follows a pointer to the last in its chain. gob panics on a longer chain to a type that encodes itself.
func innermost(p reflect.Value) reflect.Value {
	for p.Elem().Kind() == reflect.Pointer && !p.Elem().IsNil() {
		p = p.Elem()
	}
	return p
}

// addressable is needed for methods on pointers, for slices of arrays, and for gob to see an interface.
func addressable(v reflect.Value) reflect.Value {
	if v.CanAddr() {
		return v
	}
	copied := reflect.New(v.Type()).Elem()
	copied.Set(v)
	return copied
}

func (s splitter) whole(h head, v reflect.Value) {
	must(s.Encode(h))
	must(s.EncodeValue(innermost(addressable(v).Addr())))
}

func (s splitter) put(v reflect.Value, depth int) {
	if depth == maxDepth || light(v, s.piece) || lacksEmpty(indirect(v)) {
		s.whole(head{}, v)
		return
	}
	switch v = addressable(indirect(v)); v.Kind() {
	case reflect.Struct:
		s.putStruct(v, depth+1)
	case reflect.Interface:
		// An empty value of the same type tells the receiver which to make.
		empty, box := reflect.New(v.Elem().Type()).Elem(), reflect.New(v.Type()).Elem()
		allocate(empty)
		box.Set(empty)
		s.whole(head{Kind: reflect.Interface}, box)
		s.put(v.Elem(), depth+1)
	case reflect.Map:
		s.putMap(v, depth+1)
	default:
		s.putList(v, depth+1)
	}
}

// lacksEmpty reports an interface whose type cannot be told by an empty value, since gob refuses nil in an array.
func lacksEmpty(v reflect.Value) bool {
	return v.Kind() == reflect.Interface && hasPointerArray(indirect(v.Elem()).Type())
}

func hasPointerArray(t reflect.Type) bool {
	if t.Kind() == reflect.Array {
		return t.Elem().Kind() == reflect.Pointer || hasPointerArray(t.Elem())
	}
	if t.Kind() == reflect.Struct {
		for field := range t.Fields() {
			if field.IsExported() && hasPointerArray(field.Type) {
				return true
			}
		}
	}
	return false
}

func (s splitter) putStruct(v reflect.Value, depth int) {
	h, fields := head{Kind: reflect.Struct}, []reflect.Value(nil)
	for field, value := range v.Fields() {
		switch target := indirect(value); {
		case !field.IsExported(), target.Kind() == reflect.Chan, target.Kind() == reflect.Func:
		case !target.IsValid(), light(value, s.piece) && value.IsZero():
			h.Empty = append(h.Empty, field.Name)
		default:
			h.Fields, fields = append(h.Fields, field.Name), append(fields, value)
		}
	}
	must(s.Encode(h))
	for _, value := range fields {
		s.put(value, depth)
	}
}

// putList sends a slice, an array or a string as runs of light elements, with the heavy ones between them.
func (s splitter) putList(v reflect.Value, depth int) {
	must(s.Encode(head{Kind: v.Kind(), Len: v.Len()}))
	for start := 0; start < v.Len(); {
		n := s.run(v, start)
		if n == 0 {
			must(s.Encode(head{}))
			s.put(v.Index(start), depth)
		} else {
			s.whole(head{Len: n}, v.Slice(start, start+n))
		}
		start += max(n, 1)
	}
}

// run returns how many elements from start on are light together.
func (s splitter) run(v reflect.Value, start int) (n int) {
	left := v.Len() - start
	if v.Kind() == reflect.String {
		return min(left, s.piece)
	}
	if element := v.Type().Elem(); isPlain(element) {
		return min(left, s.piece/max(1, int(element.Size())))
	}
	for room := s.piece; n < left; n++ {
		room -= weigh(v.Index(start+n), room)
		if room < 0 {
			break
		}
	}
	return n
}

// putMap sends batches of light entries, and each heavy one as a key and a value.
func (s splitter) putMap(v reflect.Value, depth int) {
	must(s.Encode(head{Kind: reflect.Map, Len: v.Len()}))
	batch, held := reflect.MakeMap(v.Type()), 0
	flush := func() {
		if batch.Len() > 0 {
			s.whole(head{Len: batch.Len()}, batch)
			batch.Clear()
		}
		held = 0
	}
	for key, value := range v.Seq2() {
		weight := weigh(key, s.piece) + weigh(value, s.piece)
		if weight > s.piece {
			must(s.Encode(head{}))
			s.put(key, depth)
			s.put(value, depth)
			continue
		}
		if held+weight > s.piece {
			flush()
		}
		held += weight
		batch.SetMapIndex(key, value)
	}
	flush()
}
