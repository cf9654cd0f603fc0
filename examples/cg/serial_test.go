package main

import (
	"fmt"
	"math"
	"math/big"
	"slices"
	"testing"
)

// exactDot adds with enough bits for any float64, and so owes nothing to ExactSum.
func exactDot(x, y []float64) float64 {
	sum, term := new(big.Float).SetPrec(2200), new(big.Float)
	for i := range x {
		sum.Add(sum, term.SetFloat64(x[i]*y[i]))
	}
	rounded, _ := sum.Float64()
	return rounded
}

// serial is the problem's matrix on a plain array, with no boxes or halos.
type serial struct {
	problem
	cells [][3]int
	k     []float64
}

func newSerial(p problem) serial {
	s := serial{problem: p}
	for i := range p.Shape[0] * p.Shape[1] * p.Shape[2] {
		cell := [3]int{i / (p.Shape[1] * p.Shape[2]), i / p.Shape[2] % p.Shape[1], i % p.Shape[2]}
		s.cells, s.k = append(s.cells, cell), append(s.k, p.conductivity(cell))
	}
	return s
}

func (s serial) times(v []float64) []float64 {
	product := make([]float64, len(v))
	for i, cell := range s.cells {
		for d, stride := range [3]int{s.Shape[1] * s.Shape[2], s.Shape[2], 1} {
			for _, side := range [2]int{-1, 1} {
				k, beyond := 1.0, 0.0
				if at := cell[d] + side; at >= 0 && at < s.Shape[d] {
					k, beyond = s.k[i+side*stride], v[i+side*stride]
				}
				product[i] += float64((s.k[i] + k) * (v[i] - beyond))
			}
		}
		product[i] /= 2
	}
	return product
}

func (s serial) solve() (u []float64, steps int) {
	u, r := make([]float64, len(s.k)), slices.Repeat([]float64{1}, len(s.k))
	p, rr := slices.Clone(r), exactDot(r, r)
	for ; steps < s.Steps && math.Sqrt(rr/float64(len(u))) > s.Tolerance; steps++ {
		q := s.times(p)
		alpha, old := rr/exactDot(p, q), rr
		for i := range u {
			u[i] += float64(alpha * p[i])
			r[i] -= float64(alpha * q[i])
		}
		rr = exactDot(r, r)
		for i := range p {
			p[i] = r[i] + float64(rr/old*p[i])
		}
	}
	return u, steps
}

// answer is what the program must print.
func (p problem) answer() string {
	u, _ := newSerial(p).solve()
	var checksum uint64
	for i, temperature := range u {
		checksum += mix(mix(uint64(i)) ^ math.Float64bits(temperature))
	}
	return fmt.Sprintf("checksum %016x\n", checksum)
}

var usual = problem{Shape: [3]int{7, 9, 11}, Contrast: 10.1, Tolerance: 1e-10, Steps: 1000}

func TestTheReferenceSolvesTheEquation(t *testing.T) {
	s := newSerial(usual)
	u, steps := s.solve()
	if steps == s.Steps || !slices.Contains(s.k, 1) || !slices.Contains(s.k, s.Contrast) {
		t.Fatalf("after %d iterations: it has not converged, or the brick is of one material", steps)
	}
	for i, heat := range s.times(u) {
		if math.Abs(heat-1) > 1e-8 {
			t.Fatalf("cell %v gives off %v", s.cells[i], heat)
		}
	}
}

// The constant is the same on every architecture, or the example's promise is broken.
func TestChecksumIsPortable(t *testing.T) {
	if got, want := usual.answer(), "checksum 66f65c29630bf220\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
