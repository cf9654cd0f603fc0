package self

import (
	"testing"

	"github.com/muster-ft/muster/transport/transporttest"
)

func TestConformance(t *testing.T) { transporttest.RunLoopback(t, New) }
