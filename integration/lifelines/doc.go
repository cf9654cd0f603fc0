// Package lifelines tests that a death on another host is known from the dead process's last word. Its tests need root.
package lifelines
