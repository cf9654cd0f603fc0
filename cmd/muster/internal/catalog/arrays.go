package catalog

import (
	"cmp"
	"slices"

	"github.com/muster-ft/muster/internal/checkpoint/storage"
)

// An Array sums up the chunks of one name.
type Array struct {
	Name string `json:"name"`
	Type string `json:"type"`
	// Shape, for an array that was saved without one, goes as far as its ranges do.
	Shape    []int `json:"shape"`
	Bytes    int   `json:"bytes"`
	Constant bool  `json:"constant,omitempty"`
}

// arraysOf sorts them by name.
func arraysOf(m *storage.Manifest) []Array {
	var arrays []Array
	index := map[string]int{}
	for _, p := range m.Parts {
		for _, c := range p.Chunks {
			i, known := index[c.Name]
			if !known {
				i, index[c.Name] = len(arrays), len(arrays)
				arrays = append(arrays, Array{Name: c.Name, Type: c.Type, Shape: []int{0}, Constant: p.Layer > 0})
			}
			a := &arrays[i]
			if a.Bytes += c.Bytes(); c.Shape != nil {
				a.Shape = c.Shape
			} else if len(a.Shape) == 1 && c.Size[0] > 0 {
				a.Shape = []int{max(a.Shape[0], c.Start[0]+c.Size[0])}
			}
		}
	}
	slices.SortFunc(arrays, func(a, b Array) int { return cmp.Compare(a.Name, b.Name) })
	return arrays
}
