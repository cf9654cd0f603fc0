// Package heartbeats tests and measures the failure timeout on real processes.
package heartbeats
