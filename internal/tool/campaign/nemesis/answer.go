package nemesis

import (
	"fmt"

	"github.com/muster-ft/muster/internal/tool/answer"
	"github.com/muster-ft/muster/internal/tool/campaign/cluster"
	"github.com/muster-ft/muster/internal/tool/campaign/history"
)

// checkOutput compares a run's outputs with those of the run without faults.
func (o outcome) checkOutput(a answer.Answer, reference []string) (violations []history.Violation) {
	var texts []string
	for rank, output := range o.outputs {
		if len(output) >= cluster.MaxOutput {
			texts = append(texts, fmt.Sprintf("rank %d printed %d MiB or more, which is too much to compare", rank, cluster.MaxOutput>>20))
		}
	}
	for _, text := range append(texts, a.Check(reference, o.outputs, o.survivors())...) {
		violations = append(violations, history.Violation{Checker: RightOutput, Text: text})
	}
	return violations
}
