// Package release holds the scripts that make a release, and the tests of what it promises: the exported
// API, the direction of imports, the platforms, and use outside the checkout.
package release
