package nemesis

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// Save writes the history and the ranks' logs and outputs to a new directory under parent, and returns its name.
func (r Result) Save(parent string) (string, error) {
	dir := filepath.Join(parent, fmt.Sprintf("%s-%d", r.Scenario.Name, r.Seed))
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return dir, err
	}
	encoded, err := json.Marshal(r.History)
	errs := []error{err, os.WriteFile(filepath.Join(dir, "history.json"), encoded, 0o666)}
	for rank, log := range r.Logs {
		errs = append(errs, os.WriteFile(filepath.Join(dir, fmt.Sprintf("rank%d.log", rank)), []byte(log), 0o666))
	}
	for rank, output := range r.Outputs {
		errs = append(errs, os.WriteFile(filepath.Join(dir, fmt.Sprintf("rank%d.out", rank)), []byte(output), 0o666))
	}
	return dir, errors.Join(errs...)
}
