package explore

import (
	"fmt"
	"slices"
	"time"

	"github.com/muster-ft/muster/internal/job/settings"
	"github.com/muster-ft/muster/internal/tool/campaign/history"
)

// ending says what is wrong with the way in which a run ended, or returns "".
func (t *trial) ending() string {
	switch stuck := t.processes(unfinished); {
	case t.hung() && len(stuck) > 0:
		return fmt.Sprintf("the job hangs: after %v, %s had not reached Close or MPI_Finalize", t.limit.Round(time.Millisecond), history.Name("rank", stuck))
	case t.hung():
		return fmt.Sprintf("the job hangs: it had not ended after %v", t.limit.Round(time.Millisecond))
	case t.err != nil:
		return fmt.Sprintf("the job's exit status is %d: %v", t.status, t.err)
	case t.status != 0:
		return fmt.Sprintf("the job's exit status is %d", t.status)
	}
	return ""
}

// differences compares a run with the one without faults. It takes stdout for the run's own.
func (e *explorer) differences(t *trial, stdout []string) (texts []string) {
	if text := t.ending(); text != "" {
		return []string{text}
	}
	// A program may lose ranks of its own accord, as it did without faults.
	if lost := t.processes(unfinished); len(lost) > len(e.reference.processes(unfinished)) {
		texts = append(texts, fmt.Sprintf("%s ended without Close or MPI_Finalize", history.Name("rank", lost)))
	}
	return append(texts, e.Answer.Check(e.reference.stdout, stdout, t.processes(closed))...)
}

// judge returns a run's differences. It excuses the loss of lines that a rank prints once the others no longer need it:
// they have finished their work with no error, so none can know to print them in its place.
func (e *explorer) judge(t *trial, kill settings.KillPoint) (texts []string, excused bool) {
	texts = e.differences(t, t.stdout)
	victim := t.tallies[kill.Rank]
	if len(texts) == 0 || e.Strict || !victim.Killed || !victim.IsLate(e.reference.tallies[kill.Rank]) {
		return texts, false
	}
	stdout := slices.Clone(t.stdout)
	stdout[kill.Rank] = e.reference.stdout[kill.Rank]
	if len(e.differences(t, stdout)) > 0 {
		return texts, false
	}
	return nil, true
}
