// Package tutorial holds the programs of docs/tutorial.md, and the tests that keep that page and the
// README's program true.
package tutorial
