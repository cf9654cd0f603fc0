// Package collectives tests every collective and algorithm on whole jobs.
package collectives
