// Empty joins its job and closes it, so that its running time is the cost of starting and ending.
package main

import (
	"context"
	"log"

	"github.com/muster-ft/muster/ft"
)

func main() {
	ctx := context.Background()
	job, err := ft.Init(ctx)
	if err == nil {
		err = job.Close(ctx)
	}
	if err != nil {
		log.Fatal(err)
	}
}
