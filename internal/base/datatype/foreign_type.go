package datatype

import "reflect"

// ArrayOf returns the type of n elements of t, for a program that has no Go types. n is at least 1.
func (t *Type) ArrayOf(n int) *Type { return lookUp(reflect.ArrayOf(n, t.goType)) }

// As takes the data of a Foreign buffer for whole elements of t.
func (b Buffer) As(t *Type) Buffer {
	if b.Err() == nil {
		b.typ = t
	}
	return b
}
