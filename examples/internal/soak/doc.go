// Package soak holds the tests that kill and respawn ranks, for as long or as often as they are asked to:
//
//	go test -tags slow ./examples/internal/soak -v -run RespawnSoak -soak 10m -timeout 20m
//	go test -tags slow ./examples/internal/soak -v -run PastMembers -respawns 10000 -timeout 30m
package soak
