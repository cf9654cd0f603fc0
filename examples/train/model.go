package main

import (
	"crypto/sha256"
	"fmt"
	"math"
	"math/rand/v2"
)

const (
	features     = 16
	learningRate = 2.0
	testSamples  = 1000
	// fixedPoint scales gradients to integers, whose sum does not depend on how a batch is divided.
	fixedPoint = 1 << 32
)

// A model is a logistic regression.
type model struct {
	steps   int
	weights [features]float64
}

type gradient [features]int64

// sample makes up the n-th sample. Its label says on which side of a plane it lies.
func sample(seed uint64, n int) (x [features]float64, label float64) {
	random, side := rand.NewPCG(seed, uint64(n)), 0.0
	for i := range x {
		x[i] = float64(int64(random.Uint64())) / math.MaxInt64
		side += x[i] * (float64(i) - features/2)
	}
	if side > 0 {
		label = 1
	}
	return x, label
}

func (m *model) predict(x [features]float64) float64 {
	sum := 0.0
	for i, weight := range m.weights {
		sum += weight * x[i]
	}
	return 1 / (1 + math.Exp(-sum))
}

// gradient covers one of so many equal parts of the next step's batch.
func (m *model) gradient(s settings, part, parts int) (g gradient) {
	first := testSamples + m.steps*s.batch
	for n := first + part*s.batch/parts; n < first+(part+1)*s.batch/parts; n++ {
		x, label := sample(s.seed, n)
		miss := m.predict(x) - label
		for i := range g {
			g[i] += int64(miss * x[i] * fixedPoint)
		}
	}
	return g
}

func (m *model) descend(g gradient, batch int) {
	for i := range m.weights {
		m.weights[i] -= learningRate * float64(g[i]) / fixedPoint / float64(batch)
	}
	m.steps++
}

// accuracy is the share of right answers on samples that no step uses.
func (m *model) accuracy(seed uint64) float64 {
	right := 0
	for n := range testSamples {
		if x, label := sample(seed, n); math.Round(m.predict(x)) == label {
			right++
		}
	}
	return float64(right) / testSamples
}

func (m *model) summary(seed uint64) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%x", m.weights))
	return fmt.Sprintf("%d steps, accuracy %.3f, checksum %x\n", m.steps, m.accuracy(seed), sum[:8])
}
