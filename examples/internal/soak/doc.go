// Package soak holds the test that kills and respawns ranks for as long as it is asked to:
//
//	go test -tags slow ./examples/internal/soak -v -soak 10m -timeout 20m
package soak
