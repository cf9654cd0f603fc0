package main

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/muster-ft/muster/cmd/muster/internal/catalog"
	_ "github.com/muster-ft/muster/ft/resilient/s3" // for s3://
	"github.com/muster-ft/muster/internal/checkpoint/storage"
	"github.com/muster-ft/muster/internal/host/env"
	"github.com/muster-ft/muster/internal/job/settings"
)

const checkpointHelp = `Checkpoint looks at what jobs have stored with --checkpoints. DIR is a directory or s3://BUCKET/PREFIX,
and the default is MUSTER_CHECKPOINTS. It changes nothing, and a job may be writing there meanwhile.`

const checkpointExamples = `  muster checkpoint list saved
  muster checkpoint list --json saved
  muster checkpoint verify s3://results/heat`

func checkpointCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "checkpoint list|verify DIR",
		Short:   "List or verify stored checkpoints",
		Long:    checkpointHelp,
		Example: checkpointExamples,
		Args:    cobra.ArbitraryArgs,
		RunE: func(*cobra.Command, []string) error {
			return usageError("checkpoint takes list or verify, and then a directory")
		},
	}
	list := catalogCommand("list", "Show the versions, and the arrays of the newest", catalog.List, nil)
	verify := catalogCommand("verify", "Read every block, and fail if a version is damaged or there is none", catalog.Verify, catalog.Verdict)
	cmd.AddCommand(list, verify)
	return cmd
}

// catalogCommand prints what survey finds. verdict, if there is one, decides the exit status.
func catalogCommand(
	name, summary string,
	survey func(context.Context, *storage.Store) ([]catalog.Place, error), verdict func([]catalog.Place) error,
) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   name + " DIR",
		Short: summary,
		RunE: func(cmd *cobra.Command, args []string) error {
			store, err := openCheckpoints(name, args)
			if err != nil {
				return err
			}
			places, err := survey(cmd.Context(), store)
			if err != nil {
				return err
			}
			switch out := cmd.OutOrStdout(); {
			case asJSON:
				encoder := json.NewEncoder(out)
				encoder.SetIndent("", "  ")
				err = encoder.Encode(places)
			case len(places) > 0:
				err = catalog.Write(out, places)
			case verdict == nil:
				_, err = fmt.Fprintf(out, "There is no checkpoint in %s.\n", store)
			}
			switch {
			case err != nil || verdict == nil:
				return err
			case len(places) == 0:
				return fmt.Errorf("there is no checkpoint in %s", store)
			}
			return verdict(places)
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print a JSON array of places")
	return cmd
}

func openCheckpoints(command string, args []string) (*storage.Store, error) {
	location := settings.ParseCheckpoints(settings.Variable("MUSTER_CHECKPOINTS"))
	if len(args) == 1 {
		location = env.ExpandHome(settings.Unquote(args[0]))
	}
	if len(args) > 1 || location == "" {
		return nil, usageError("checkpoint %s takes one directory, or s3://BUCKET/PREFIX", command)
	}
	return storage.Open(location)
}
