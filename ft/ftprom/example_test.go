package ftprom_test

import (
	"context"
	"fmt"
	"log"
	"strconv"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/ft/ftprom"
)

func ExampleNewCollector() {
	ctx := context.Background()
	job, err := ft.Init(ctx)
	if err != nil {
		log.Fatal(err)
	}
	defer job.Leave(ctx)

	registry := prometheus.NewRegistry()
	rank := prometheus.Labels{"rank": strconv.Itoa(job.World().Rank())}
	prometheus.WrapRegistererWith(rank, registry).MustRegister(ftprom.NewCollector(job))

	// A program would serve promhttp.HandlerFor(registry, promhttp.HandlerOpts{}) instead.
	families, err := registry.Gather()
	fmt.Println(families[0].GetName(), err)
	// Output: muster_buffered_bytes <nil>
}
