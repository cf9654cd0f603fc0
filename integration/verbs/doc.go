// Package verbs tests whole jobs over Soft-RoCE. Its tests run in the guest that lab.sh boots.
package verbs
