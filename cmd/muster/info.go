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
	"github.com/muster-ft/muster/internal/settings"
	"github.com/muster-ft/muster/internal/wire"
	"github.com/muster-ft/muster/transport"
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
		printProtocols(table, "shm", s.Protocols, shm.Cost(), cost.Message{CanGet: true, CanPut: true})
		printProtocols(table, "shm, ft.Alloc", s.Protocols, shm.Cost(), cost.Message{CanGet: true, CanPut: true, Mapped: true})
		printProtocols(table, "shm, cores shared", s.Protocols, shm.Cost(), cost.Message{CanGet: true, CanPut: true, Alone: true})
	}
	if usable["verbs"] {
		printProtocols(table, "verbs", s.Protocols, verbs.Cost(), cost.Message{CanGet: true})
		printProtocols(table, "verbs, ft.Alloc", s.Protocols, verbs.Cost(), cost.Message{CanGet: true, Mapped: true})
	}
	if usable["tcp"] {
		printProtocols(table, "tcp", s.Protocols, tcp.Cost(), cost.Message{})
	}
	if err := table.Flush(); err != nil || len(usable) > 0 {
		return err
	}
	return errors.New("no rail is usable; check MUSTER_TRANSPORTS and MUSTER_INTERFACES")
}

func findRails(s *settings.Settings) (rows []railRow) {
	for _, t := range []struct {
		name string
		find func() ([]railRow, error)
	}{
		{"shm", func() ([]railRow, error) { return []railRow{{"shm", "shm", "-", ""}}, shm.Check() }},
		{"verbs", func() ([]railRow, error) { return verbsRails(s.Devices) }},
		{"tcp", func() ([]railRow, error) { return tcpRails(s.Interfaces) }},
	} {
		if s.Transports != nil && !slices.Contains(s.Transports, t.name) {
			rows = append(rows, railRow{t.name, "-", "-", "it is not in MUSTER_TRANSPORTS"})
		} else if found, err := t.find(); err != nil {
			rows = append(rows, railRow{t.name, "-", "-", err.Error()})
		} else {
			rows = append(rows, found...)
		}
	}
	return rows
}

func verbsRails(selectors []string) (rows []railRow, err error) {
	rails, err := verbs.Rails(selectors)
	for _, rail := range rails {
		rows = append(rows, railRow{"verbs", rail.Name, cmp.Or(rail.Address, "-"), rail.Refused})
	}
	return rows, err
}

func tcpRails(selectors []string) (rows []railRow, err error) {
	rails, err := tcp.Rails(selectors)
	for _, rail := range rails {
		addresses := strings.Trim(fmt.Sprint(rail.Addresses), "[]")
		rows = append(rows, railRow{"tcp", rail.Name, cmp.Or(addresses, "-"), rail.Refused})
	}
	return rows, err
}

func printProtocols(w io.Writer, path string, override cost.Override, rail cost.Rail, message cost.Message) {
	rendezvous := func(size int) cost.Protocol {
		if message.Size = size; !message.CanGet {
			return cost.Copy
		}
		return override.Rendezvous(rail, message)
	}
	from := 0
	for _, band := range cost.Bands(transport.MaxHead-wire.EnvelopeSize, override.EagerLimit(rail), rendezvous) {
		sizes := fmt.Sprintf("%d to %d B", from, band.Limit)
		if band.Limit == math.MaxInt {
			sizes = fmt.Sprintf("%d B and up", from)
		}
		fmt.Fprintf(w, "%s\t%s\t%v\n", path, sizes, band.Protocol)
		from = band.Limit + 1
	}
}
