package settings

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/muster-ft/muster/internal/base/fault"
)

// MaxSize is the largest job.
const MaxSize = 1 << 20

// Identity places a process in a job. A rank past the size is a spare.
type Identity struct {
	Job        string
	Rank, Size int
}

// Check reports what is wrong with the identity.
func (id Identity) Check() error {
	switch {
	case id.Job == "":
		return errors.New("the job has no name")
	case id.Size < 1 || id.Size > MaxSize:
		return fmt.Errorf("size %d is not between 1 and %d", id.Size, MaxSize)
	case id.Rank < 0:
		return fmt.Errorf("rank %d is negative", id.Rank)
	}
	return nil
}

// takenVariable names the identity that an ancestor of this process has.
const takenVariable = "MUSTER_TAKEN"

func (id Identity) mark() string { return fmt.Sprintf("rank %d of %q.", id.Rank, id.Job) }

// Take keeps the identity from the processes that this one starts, which then run alone. Unsetting the variables that
// gave it would not do, because they may be a scheduler's, which the program reads too.
func (id Identity) Take() error {
	if id == (Identity{}) {
		return nil
	}
	return os.Setenv(takenVariable, id.mark())
}

func (id Identity) takenByAncestor() bool { return Variable(takenVariable) == id.mark() }

// A source is a variable's name and value. Errors quote the name.
type source struct{ name, text string }

// firstSet returns the first of the variables that is set, or else the first.
func firstSet(names ...string) source {
	for _, name := range names {
		if text := Variable(name); text != "" {
			return source{name, text}
		}
	}
	return source{name: names[0]}
}

func (s source) whole() (int, error) {
	n, err := parseWhole(s.text)
	if err != nil {
		return 0, fault.Invalid("%s: %v", s.name, err)
	}
	return n, nil
}

// identityFromEnvironment returns the zero Identity for a process that nothing has placed in a job.
func identityFromEnvironment(spare bool) (Identity, error) {
	job, rank, size := firstSet("MUSTER_JOB"), firstSet("MUSTER_RANK"), firstSet("MUSTER_SIZE")
	why := "MUSTER_JOB, MUSTER_RANK and MUSTER_SIZE go together"
	if placed, ok := schedulersPlacement(); placed.doubt != "" && rank.text == "" {
		why = placed.doubt
	} else if ok && rank.text == "" {
		rank, why = placed.rank, placed.rank.name+" gives the rank, but the scheduler says no more"
		if size.text == "" && placed.size.text != "" {
			size = placed.size
		}
		if job.text == "" {
			job.text = placed.job
		}
		if job.text == "" && size.text == "1" && rank.text == "0" && !spare {
			return Identity{}, nil
		}
	}
	if job.text+rank.text+size.text == "" && !spare {
		return Identity{}, nil
	}
	if spare && rank.text == "" && size.text != "" {
		rank = size
	}
	var missing []string
	for _, s := range []source{job, rank, size} {
		if s.text == "" && (s != rank || !spare) {
			missing = append(missing, s.name)
		}
	}
	if missing != nil {
		return Identity{}, fault.Invalid("%s not set: %s", strings.Join(missing, " and "), why)
	}
	return parseIdentity(job.text, rank, size)
}

func parseIdentity(job string, rank, size source) (id Identity, err error) {
	id.Job = job
	if id.Size, err = size.whole(); err != nil {
		return Identity{}, err
	}
	if id.Rank, err = rank.whole(); err != nil {
		return Identity{}, err
	}
	if err := id.Check(); err != nil {
		return Identity{}, fault.Invalid("%s=%d, %s=%d: %v", rank.name, id.Rank, size.name, id.Size, err)
	}
	return id, nil
}
