// Package windows tests one-sided communication on whole jobs.
package windows
