//go:build slow

package integration

import "testing"

func TestSlowR15_TwentyThousandRoundsOfChurn(t *testing.T) { churn(t, 20000) }

func TestSlowP8_ADeathInAHundredMegabytes(t *testing.T) { killsInMidMessage(t, 100e6) }

func TestSlowComputingForTenLeasePeriods(t *testing.T) { compute(t, 10) }
