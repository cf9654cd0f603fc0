// Package attach finds out whether ranks on this host could use cross-memory attach, by trying it.
package attach
