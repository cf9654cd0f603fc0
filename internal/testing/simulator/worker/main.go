// Command worker is the program that the simulator translates and starts. It reads a seed from each line of
// its input, plays it, and writes the result as a line of JSON. With -scale it plays one large job instead.
package main

import (
	"encoding/json"
	"flag"
	"log"
	"os"
	"runtime/debug"
	"time"

	"github.com/muster-ft/muster/internal/testing/simulator/scenario"
	"github.com/muster-ft/muster/internal/testing/simulator/sched"
)

// runLimit is real time. Only a loop that never reaches the simulated runtime takes this long.
const runLimit = 2 * time.Minute

func main() {
	var options scenario.Options
	flag.StringVar(&options.Program, "program", "", "the kind of job")
	flag.StringVar(&sched.Bug, "bug", "", "the planted bug to switch on")
	verbose := flag.Bool("v", false, "log to the standard error")
	scale := flag.String("scale", "", "play this scenario.Scale, in JSON, and no seeds")
	profiles := flag.String("profile", "", "the directory for the profiles of that")
	if flag.Parse(); *verbose {
		options.Log = os.Stderr
	}
	if *scale != "" {
		if err := playAtScale(*scale, *profiles, options.Log); err != nil {
			log.Fatal(err)
		}
		return
	}
	debug.SetGCPercent(800) // little outlives a run
	debug.SetTraceback("all")
	for seeds, results := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout); seeds.More(); {
		var seed uint64
		if err := seeds.Decode(&seed); err != nil {
			log.Fatal(err)
		}
		watchdog := time.AfterFunc(runLimit, func() { log.Panicf("seed %d is in an endless loop", seed) })
		if err := results.Encode(scenario.Run(seed, options)); err != nil {
			log.Fatal(err)
		}
		watchdog.Stop()
	}
}
