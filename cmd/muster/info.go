package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/muster-ft/muster/internal/cost"
	"github.com/muster-ft/muster/internal/nic"
	"github.com/muster-ft/muster/internal/settings"
	"github.com/muster-ft/muster/internal/wire"
	"github.com/muster-ft/muster/transport/shm"
	"github.com/muster-ft/muster/transport/tcp"
	"github.com/muster-ft/muster/transport/verbs"
)

func infoCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "info",
		Short: "Show this host's rails, and the protocol for each message size",
		Long: `Info shows what a rank started here would use: the rails found, why others were refused, and the
protocol for each range of message sizes. It honours MUSTER_TRANSPORTS, MUSTER_INTERFACES,
MUSTER_DEVICES and MUSTER_PROTOCOLS. Under "muster run", MUSTER_INTERFACES defaults to loopback.`,
		Example: `  muster info
  MUSTER_TRANSPORTS=tcp MUSTER_INTERFACES=10.0.0.0/8 muster info`,
		Args:              noArguments,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			var s settings.Settings
			if err := s.FillFromEnvironment(); err != nil {
				return usageError("%v", err)
			}
			return printInfo(cmd.OutOrStdout(), &s)
		},
	}
}

// railRow is a rail, or a whole transport that is refused.
type railRow struct{ transport, rail, addresses, refused string }

func printInfo(w io.Writer, s *settings.Settings) error {
	rows := findRails(s)
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "TRANSPORT\tRAIL\tADDRESSES\tSTATE")
	usable := map[string]bool{}
	for _, row := range rows {
		state := "refused: " + row.refused
		if row.refused == "" {
			state, usable[row.transport] = "usable", true
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", row.transport, row.rail, row.addresses, state)
	}
	if len(usable) > 0 {
		fmt.Fprintln(table, "\nPATH\tMESSAGE SIZE\tPROTOCOL")
	}
	if usable["shm"] {
		printProtocols(table, "shm", s.Protocols, cost.SharedMemory(), cost.Message{CanGet: true, CanPut: true})
		printProtocols(table, "shm, ft.Alloc", s.Protocols, cost.SharedMemory(), cost.Message{CanGet: true, CanPut: true, Mapped: true})
		printProtocols(table, "shm, cores shared", s.Protocols, cost.SharedMemory(), cost.Message{CanGet: true, CanPut: true, Alone: true})
	}
	if usable["verbs"] {
		printProtocols(table, "verbs", s.Protocols, cost.Verbs(), cost.Message{CanGet: true})
		printProtocols(table, "verbs, ft.Alloc", s.Protocols, cost.Verbs(), cost.Message{CanGet: true, Mapped: true})
	}
	if usable["tcp"] {
		printProtocols(table, "tcp", s.Protocols, cost.TCP(), cost.Message{})
	}
	if err := table.Flush(); err != nil || len(usable) > 0 {
		return err
	}
	return errors.New("no rail is usable; check MUSTER_TRANSPORTS and MUSTER_INTERFACES")
}

func findRails(s *settings.Settings) (rows []railRow) {
	for _, t := range []struct {
		name string
		find func([]string) ([]nic.Rail, error)
		only []string
	}{{"shm", shmRails, nil}, {"verbs", verbs.Rails, s.Devices}, {"tcp", tcp.Rails, s.Interfaces}} {
		if s.Transports != nil && !slices.Contains(s.Transports, t.name) {
			rows = append(rows, railRow{t.name, "-", "-", "it is not in MUSTER_TRANSPORTS"})
		} else if found, err := t.find(t.only); err != nil {
			rows = append(rows, railRow{t.name, "-", "-", err.Error()})
		} else {
			for _, rail := range found {
				addresses := strings.Trim(fmt.Sprint(rail.Addresses), "[]")
				rows = append(rows, railRow{t.name, rail.Name, cmp.Or(addresses, "-"), rail.Refused})
			}
		}
	}
	return rows
}

func shmRails([]string) ([]nic.Rail, error) {
	t, err := shm.New(shm.Config{})
	if err != nil {
		return nil, err
	}
	return []nic.Rail{{Name: t.Name()}}, t.Close()
}

func printProtocols(w io.Writer, path string, override cost.Override, rail cost.Rail, message cost.Message) {
	rendezvous := func(size int) cost.Protocol {
		if message.Size = size; !message.CanGet {
			return cost.Copy
		}
		return override.Rendezvous(rail, message)
	}
	from, eager := 0, override.StreamLimit(rail)
	if message.Alone {
		eager = override.EagerLimit(rail)
	}
	for _, band := range cost.Bands(wire.MaxHead-wire.EnvelopeSize, eager, rendezvous) {
		sizes := fmt.Sprintf("%d to %d B", from, band.Limit)
		if band.Limit == math.MaxInt {
			sizes = fmt.Sprintf("%d B and up", from)
		}
		fmt.Fprintf(w, "%s\t%s\t%v\n", path, sizes, band.Protocol)
		from = band.Limit + 1
	}
}
