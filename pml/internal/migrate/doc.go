// Package migrate moves a thread off a core that it shares.
package migrate
