// Package install holds the compiler wrapper and the pkg-config files that mpi/build.sh installs, and tests an installation
// as the builds of other projects use it.
package install
