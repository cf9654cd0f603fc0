//go:build !amd64

package datatype

func bestLevel() level { return portable }

var vectorLoops [scalarKinds]loopSet
