package ft

import (
	"github.com/muster-ft/muster/internal/base/datatype"
	"github.com/muster-ft/muster/internal/mpi/bridge"
	"github.com/muster-ft/muster/internal/mpi/comm"
)

func init() {
	bridge.Comm = func(public any) *comm.Comm {
		if c := public.(*Comm); c.valid() {
			return c.c
		}
		return nil
	}
	bridge.Public = func(c *comm.Comm) any { return newComm(c) }
	bridge.Buffer = func(public any) datatype.Buffer { return public.(Buffer).b }
	bridge.PublicBuffer = func(b datatype.Buffer) any { return Buffer{b} }
	bridge.Error, bridge.Quote = wrap, quoteAt
}
