//go:build !cgo && !device

package main

// A static command can load no library, and so has no drivers.
var drivers map[string]openDevice
