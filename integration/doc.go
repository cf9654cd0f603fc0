// Package integration tests whole jobs: real processes, signals, sockets and etcd. The tests that
// take long, or need root or Docker, have the build tag slow.
package integration
