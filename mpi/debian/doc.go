// Package debian runs Debian's own MPI programs, unchanged, on the C library, and checks their answers.
// Its tests are slow ones, and need root and the packages in packages.txt.
package debian
