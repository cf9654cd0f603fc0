// Package bridge lets ft/resilient and ft/device reach what package ft does not export. Package ft sets the variables.
// Its types are written as any, because it imports this package.
package bridge

import (
	"github.com/muster-ft/muster/internal/base/datatype"
	"github.com/muster-ft/muster/internal/mpi/comm"
)

var (
	// Comm looks inside an *ft.Comm. It gives nil for one that is nil or zero.
	Comm func(public any) *comm.Comm
	// Public makes an *ft.Comm.
	Public func(*comm.Comm) any
	// Buffer looks inside an ft.Buffer.
	Buffer func(public any) datatype.Buffer
	// PublicBuffer makes an ft.Buffer.
	PublicBuffer func(datatype.Buffer) any
	// Error makes an *ft.Error. A negative rank is left out.
	Error func(op string, rank int, cause error) error
	// Quote gives the text of an error that other ranks will report as this rank's.
	Quote func(rank int, err error) string
)
