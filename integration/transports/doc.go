// Package transports tests rails, protocols, failover and flow control on whole jobs.
package transports
