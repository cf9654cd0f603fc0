package exact

// fewTerms is the number from which bins repay the cost of clearing and collecting them.
const fewTerms = 48

// Add adds the terms x, or if y is not nil, the rounded products of x and y, which is no shorter.
func (s *Sum) Add(x, y []float64) {
	if len(x) >= fewTerms {
		s.addMany(x, y, best)
		return
	}
	mu := s.mutex()
	mu.Lock()
	s.addEach(x, y)
	mu.Unlock()
}

func (s *Sum) addEach(x, y []float64) {
	for i := range x {
		s.addTerm(termAt(x, y, i))
	}
}

func termAt(x, y []float64, i int) float64 {
	if y == nil {
		return x[i]
	}
	return float64(x[i] * y[i])
}

// after returns the factors of the terms from n on.
func after(y []float64, n int) []float64 {
	if y == nil {
		return nil
	}
	return y[n:]
}

// addMany holds the lock only to add the total.
func (s *Sum) addMany(x, y []float64, l level) {
	var total Sum
	for len(x) > 0 {
		n := min(len(x), binCapacity)
		var b bins
		if b.fill(x[:n], y, l) {
			b.addTo(&total)
		} else {
			total.addEach(x[:n], y)
		}
		x, y = x[n:], after(y, n)
	}
	mu := s.mutex()
	mu.Lock()
	s.SetSum(s, &total)
	mu.Unlock()
}
