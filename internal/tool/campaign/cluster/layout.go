package cluster

import (
	_ "embed"
	"fmt"
	"io"
	"text/template"
)

const (
	// Members is the size of etcd.
	Members = 3
	// MaxRanks bounds a layout.
	MaxRanks = 32
)

// Rails names the networks. Every rank is on both, and etcd on the first.
var Rails = []string{"data0", "data1"}

// A Layout says how many ranks there are, each in its own container, and how many machines they are dealt to.
// The containers of a machine have one boot id.
type Layout struct{ Ranks, Machines int }

// Standard is the layout of the built-in workload.
var Standard = Layout{Ranks: 5, Machines: 2}

// MachineOf names a rank's machine. Neighbouring ranks are on different ones.
func (l Layout) MachineOf(rank int) string { return machineName(rank % l.Machines) }

func machineName(n int) string { return fmt.Sprint("machine", n) }

// Neighbours lists the ranks on a rank's machine, itself among them.
func (l Layout) Neighbours(rank int) []int {
	var ranks []int
	for other := rank % l.Machines; other < l.Ranks; other += l.Machines {
		ranks = append(ranks, other)
	}
	return ranks
}

//go:embed compose.yml.tmpl
var composeSource string

var composeTemplate = template.Must(template.New("compose").Parse(composeSource))

// A composition is what a Compose file is written from.
type composition struct {
	// Without Machines the containers have the host's boot id.
	Layout
	// Context is the directory that the image is built from, unless it exists already.
	Image, Context string
	// Command is the main process of the rank containers. Without one they are idle.
	Command []string
}

func (c composition) write(w io.Writer) error { return composeTemplate.Execute(w, c) }
