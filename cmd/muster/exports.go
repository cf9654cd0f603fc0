package main

import (
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster-ft/muster/internal/job/settings"
)

// flagOfVariable has the variables that the launcher sets from a flag. To export one is to give that flag.
var flagOfVariable = map[string]string{
	"MUSTER_JOB": "job", "MUSTER_ETCD": "etcd", "MUSTER_TRANSPORTS": "transport", "MUSTER_LEASE_TTL": "lease-ttl",
	"MUSTER_CHECKPOINTS": "checkpoints", "MUSTER_CHECKPOINT_EVERY": "checkpoint-every", "MUSTER_FAILURE_TIMEOUT": "failure-timeout",
}

// reservedVariables says what to do in place of exporting each.
var reservedVariables = map[string]string{
	"MUSTER_RANK":         "each process gets its own, so give only their number, with -n",
	"MUSTER_SIZE":         "use -n",
	"MUSTER_SPARE":        "use --spares",
	"MUSTER_LAUNCH":       "it marks the job's processes; to name the job, use --job",
	"MUSTER_LAUNCHER_PID": "leave it out",
}

// applyExports returns the entries for the ranks' environment. A bare name needs none, because ranks inherit it.
func applyExports(cmd *cobra.Command, specs []string, ranks int) (env []string, err error) {
	flags := cmd.Flags()
	for _, spec := range specs {
		name, value, assigned := strings.Cut(spec, "=")
		if name = strings.TrimSpace(name); !assigned {
			value = os.Getenv(name)
		}
		clean := settings.Unquote(value)
		switch flag := flagOfVariable[name]; {
		case name == "":
			return nil, fmt.Errorf("%q is not VAR or VAR=VALUE", spec)
		case reservedVariables[name] != "" && (!assigned || agrees(name, clean, ranks)):
		case reservedVariables[name] != "":
			return nil, fmt.Errorf("the launcher sets %s itself: %s", name, reservedVariables[name])
		case flag != "" && clean != "":
			if given := flags.Lookup(flag); given.Changed && settings.Unquote(given.Value.String()) != clean {
				return nil, fmt.Errorf("%s contradicts --%s: give only one", name, flag)
			}
			err = flags.Set(flag, value)
		case assigned:
			env = append(env, name+"="+value)
			if strings.HasPrefix(name, "ETCDCTL_") { // the launcher must reach the same etcd
				err = os.Setenv(name, value)
			}
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}
	return env, nil
}

// agrees reports whether a reserved variable's value asks only for what the launcher does anyway.
func agrees(name, value string, ranks int) bool {
	switch name {
	case "MUSTER_SIZE":
		size, err := strconv.Atoi(value)
		return value == "" || err == nil && size == ranks
	case "MUSTER_SPARE":
		spare, err := settings.ParseSwitch(value)
		return value == "" || err == nil && !spare
	}
	return value == ""
}

// overriddenVariables has a sentence for each that the user may have set for this job. Within a rank they are its own job's.
func overriddenVariables(cmd *cobra.Command) (sentences []string) {
	for _, name := range []string{"MUSTER_JOB", "MUSTER_ETCD"} {
		if flag := flagOfVariable[name]; settings.Variable(name) != "" && settings.Variable("MUSTER_RANK") == "" && !cmd.Flags().Changed(flag) {
			sentences = append(sentences, fmt.Sprintf("%s is set, but this job gets its own: to use it, give --%s or -x %[1]s", name, flag))
		}
	}
	return sentences
}
