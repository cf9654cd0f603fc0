package main

import (
	"strings"
	"testing"
)

func TestBenchRefusesWhatADeviceCannotDo(t *testing.T) {
	linked := drivers
	defer func() { drivers = linked }()
	for _, name := range driverNames {
		if linked != nil && linked[name] == nil {
			t.Errorf("the driver %s is named but not linked", name)
		}
	}
	drivers = nil // as in a static build
	for args, want := range map[string]string{
		"bench --device metal":           `unknown driver "metal"`,
		"bench --device=":                `unknown driver ""`,
		"bench --device cuda --alloc":    "give only one",
		"bench --device cuda -g 2":       "leave out --goroutines",
		"bench recovery --device opencl": "recovery cannot take device buffers",
		"bench copy":                     "copy runs only with --device",
		"bench latency --device OpenCL":  "-tags device",
	} {
		if _, err := answerTo(strings.Fields(args)...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("muster %s: want %q, got %v", args, want, err)
		}
	}
}
