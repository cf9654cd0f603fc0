package solver

import (
	"fmt"
	"strings"
)

const (
	// Finished begins the line that gives the last State.
	Finished = "finished at "

	stateFormat  = "step %d with checksum %x"
	reportFormat = "epoch %d: rank %d of %d, process %d, went on from " + stateFormat
)

// A State stands for all the cells after so many steps.
type State struct {
	Step     int
	Checksum uint64
}

func (s State) String() string { return fmt.Sprintf(stateFormat, s.Step, s.Checksum) }

// ParseFinished reads the last line of a job.
func ParseFinished(line string) (s State, err error) {
	_, err = fmt.Sscanf(line, Finished+stateFormat, &s.Step, &s.Checksum)
	return s, err
}

// A Report says that a rank has loaded a state, and saved the next one.
type Report struct {
	Epoch, Rank, Size, PID int
	Resumed                State
}

func (r Report) String() string {
	return fmt.Sprintf(reportFormat, r.Epoch, r.Rank, r.Size, r.PID, r.Resumed.Step, r.Resumed.Checksum)
}

// ParseReports finds the reports among other lines.
func ParseReports(text string) (reports []Report) {
	for line := range strings.Lines(text) {
		var r Report
		if _, err := fmt.Sscanf(line, reportFormat+"\n", &r.Epoch, &r.Rank, &r.Size, &r.PID, &r.Resumed.Step, &r.Resumed.Checksum); err == nil {
			reports = append(reports, r)
		}
	}
	return reports
}
