package launch

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/muster-ft/muster/internal/job/roster"
	"github.com/muster-ft/muster/internal/tool/status"
)

var errNameTaken = errors.New("a job of that name is running, which muster abort would end")

// claimLocalName refuses a name that another launcher of this user has.
// Each looks only once it can be seen, so of two that start together at least one is refused.
func (j *job) claimLocalName() error {
	holders := 0
	for _, l := range status.Launchers() {
		if l.Close(); l.Job == j.Name {
			holders++
		}
	}
	if holders > 1 {
		return fmt.Errorf("cannot name the job %q: %w", j.Name, errNameTaken)
	}
	return nil
}

func (j *job) postName() error {
	return os.WriteFile(filepath.Join(j.janitor.dir, status.NameFile), []byte(j.Name), 0o600)
}

// publish takes the job's name in etcd, from an earlier run of it if that is over.
func (j *job) publish(ctx context.Context) error {
	err := j.roster.Publish(ctx, nil, nil)
	if !errors.Is(err, roster.ErrConflict) {
		return err
	}
	old, err := j.predecessor(ctx)
	if err == nil {
		err = j.roster.Publish(ctx, old, nil)
	}
	if errors.Is(err, roster.ErrConflict) {
		return errNameTaken
	}
	return err
}

// predecessor returns the run that holds the job's name in an external etcd, if it is one to replace.
func (j *job) predecessor(ctx context.Context) (*roster.Abandoned, error) {
	run, err := roster.Find(ctx, j.client, j.name)
	if err != nil || run == nil {
		return nil, err
	}
	events, err := run.Snapshot(ctx)
	if errors.Is(err, roster.ErrGone) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	old := &roster.Abandoned{Roster: run}
	alive, begun, ended := map[int]bool{}, false, false
	for _, e := range events {
		old.Revision = max(old.Revision, e.Revision)
		switch e.Kind {
		case roster.Registered, roster.Arrived:
			alive[e.Member], begun = !e.Slot.Vacant && !e.Slot.Process.Gone(), true
		case roster.Ended:
			ended = true
		}
	}
	for _, e := range events {
		if e.Kind == roster.Convicted || e.Kind == roster.Expired {
			alive[e.Member] = false
		}
	}
	live := !begun && run.Owned // its ranks are starting
	for _, holdsLease := range alive {
		live = live || holdsLease
	}
	if live = live && !ended; run.Launcher.Local() {
		live = !run.Launcher.Gone()
	}
	if live {
		return nil, errNameTaken
	}
	return old, nil
}
