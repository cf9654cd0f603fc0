// Package tutorial holds the programs of docs/tutorial.md, and the tests that keep that page true.
package tutorial
