//go:build slow

package shortage_test

import (
	"testing"
	"time"
)

// After a minute the parties to a dispute need each other's own answer.
func TestSlowARankWithoutDescriptorsFor75Seconds(t *testing.T) { outlastShortage(t, 0, 75*time.Second) }
