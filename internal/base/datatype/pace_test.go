package datatype

import (
	"testing"
	"time"
)

func TestAnOperatorIsBriefOnlyByAWholeSample(t *testing.T) {
	var p Pace
	sample := func(slowest time.Duration) {
		for range sampleCalls - 1 {
			p.Record(8, 0)
		}
		if p.Brief(1) {
			t.Error("part of a sample was enough")
		}
		p.Record(8, slowest)
	}
	if sample(2 * time.Second); p.Brief(1) {
		t.Error("a slow call was overlooked")
	}
	if sample(brief / 100); !p.Brief(790) || p.Brief(810) {
		t.Errorf("it is brief up to %d bytes", p.reach.Load())
	}
	if p.Forget(); p.Brief(1) {
		t.Error("it is still brief")
	}
}
