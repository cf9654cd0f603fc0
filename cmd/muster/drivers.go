//go:build cgo || device

package main

import (
	"github.com/muster-ft/muster/ft/device/cuda"
	"github.com/muster-ft/muster/ft/device/opencl"
)

// A driver makes the command dynamically linked, which with cgo it is anyway.
var drivers = map[string]openDevice{"opencl": opencl.Open, "cuda": cuda.Open}
