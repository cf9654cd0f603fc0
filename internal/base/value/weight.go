package value

import "reflect"

// light reports a value that gob may take whole: one of up to about limit bytes, or one that encodes itself.
func light(v reflect.Value, limit int) bool {
	return weigh(v, limit) <= limit || encodesItself(indirect(v).Type())
}

// weigh estimates the bytes of v, and stops soon after it has passed limit.
func weigh(v reflect.Value, limit int) int {
	if !v.IsValid() {
		return 0
	}
	weight := 16
	if v.Kind() == reflect.String {
		return weight + v.Len()
	}
	if isLeaf(v.Type()) {
		return weight
	}
	add := func(part reflect.Value) bool {
		if weight <= limit {
			weight += weigh(part, limit-weight)
		}
		return weight <= limit
	}
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface:
		add(v.Elem())
	case reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() && !add(value) {
				break
			}
		}
	case reflect.Map:
		for key, value := range v.Seq2() {
			if !add(key) || !add(value) {
				break
			}
		}
	default:
		if element := v.Type().Elem(); isPlain(element) {
			return weight + v.Len()*max(1, int(element.Size()))
		}
		for i := 0; i < v.Len() && add(v.Index(i)); i++ {
		}
	}
	return weight
}

// isPlain reports a type in which gob finds only numbers.
func isPlain(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Pointer, reflect.Interface, reflect.Map, reflect.Slice, reflect.String:
		return false
	case reflect.Array:
		return isPlain(t.Elem())
	case reflect.Struct:
		for field := range t.Fields() {
			if field.IsExported() && !isPlain(field.Type) {
				return false
			}
		}
	default:
	}
	return true
}
