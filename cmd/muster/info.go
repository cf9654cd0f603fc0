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

	"github.com/muster-ft/muster/cmd/muster/internal/attach"
	"github.com/muster-ft/muster/internal/base/wire"
	"github.com/muster-ft/muster/internal/host/nic"
	"github.com/muster-ft/muster/internal/job/settings"
	"github.com/muster-ft/muster/internal/msg/cost"
	"github.com/muster-ft/muster/transport/shm"
	"github.com/muster-ft/muster/transport/tcp"
	"github.com/muster-ft/muster/transport/verbs"
)

func infoCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "info",
		Short: "Show this host's rails, and the protocol for each message size",
		Long: `Info shows what a rank started here would use: the rails found, why others were refused, whether
cross-memory attach works, and the protocol for each range of message sizes. It honours
MUSTER_TRANSPORTS, MUSTER_INTERFACES, MUSTER_DEVICES, MUSTER_VERBS_* and MUSTER_PROTOCOLS. Under
"muster run", MUSTER_INTERFACES defaults to loopback.`,
		Example: `  muster info
  MUSTER_TRANSPORTS=tcp MUSTER_INTERFACES=10.0.0.0/8 muster info`,
		Args:              noArguments,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			// A place in a job is not needed, so one that is half set is no error.
			s := settings.Settings{Identity: settings.Identity{Job: "info", Size: 1}}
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
	attaches := usable["shm"] && printAttach(table)
	if len(usable) > 0 {
		fmt.Fprintln(table, "\nPATH\tMESSAGE SIZE\tPROTOCOL")
	}
	if usable["shm"] {
		printProtocols(table, "shm", s.Protocols, cost.SharedMemory(), cost.Message{CanGet: attaches, CanPut: attaches})
		printProtocols(table, "shm, ft.Alloc", s.Protocols, cost.SharedMemory(), cost.Message{CanGet: true, CanPut: true, Mapped: true})
		printProtocols(table, "shm, cores shared", s.Protocols, cost.SharedMemory(), cost.Message{CanGet: attaches, CanPut: attaches, Alone: true})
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

// printAttach tries cross-memory attach, and reports whether it works.
func printAttach(w io.Writer) bool {
	if err := attach.Try(); err != nil {
		fmt.Fprintf(w, "\nCross-memory attach is refused, so large messages outside ft.Alloc are copied twice: %v\n", err)
		return false
	}
	fmt.Fprintln(w, "\nCross-memory attach works between the ranks of one launcher.")
	return true
}

func findRails(s *settings.Settings) (rows []railRow) {
	for _, t := range []struct {
		name string
		find func() ([]nic.Rail, error)
	}{
		{"shm", shmRails},
		{"verbs", verbs.Config{Devices: s.Devices, Fabric: s.Fabric}.Rails},
		{"tcp", func() ([]nic.Rail, error) { return tcp.Rails(s.Interfaces) }},
	} {
		if s.Transports != nil && !slices.Contains(s.Transports, t.name) {
			rows = append(rows, railRow{t.name, "-", "-", "it is not in MUSTER_TRANSPORTS"})
		} else if found, err := t.find(); err != nil {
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

func shmRails() ([]nic.Rail, error) {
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
