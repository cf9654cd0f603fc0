package scenario

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/muster-ft/muster/internal/checkpoint/layout"
	"github.com/muster-ft/muster/internal/checkpoint/storage"
	"github.com/muster-ft/muster/internal/testing/simulator/sched"
)

// verdict is what the referee has found in the store. It looks after every change to a version's files.
type verdict struct {
	state    *state
	newest   *storage.Manifest // apart from the damaged one; nil if there is none
	damaged  storage.ID        // by the simulator
	promised int               // the step that some call has said is on storage
}

func (s *store) newestStep() int {
	if s == nil || s.newest == nil {
		return 0
	}
	return s.newest.Step
}

func (s *store) promisedStep() int {
	if s == nil {
		return 0
	}
	return s.promised
}

func (s *store) promise(step int, why string) {
	if s == nil {
		return
	}
	if s.promised = max(s.promised, step); s.newestStep() < step {
		sched.Fail("lie: %s at step %d, and storage has step %d", why, step, s.newestStep())
	}
}

func (s *store) versions() []storage.ID {
	ids, _ := s.files.Store().Versions(context.Background()) // without a hook nothing fails
	return slices.DeleteFunc(ids, func(id storage.ID) bool { return id == s.damaged })
}

func lists(m *storage.Manifest, name string) bool {
	return m != nil && slices.ContainsFunc(m.Parts, func(p storage.Part) bool { return p.Name() == name })
}

// changed requires that the newest version is whole, and no older than was promised.
func (s *store) changed(name string) {
	if !strings.HasSuffix(name, ".manifest") && !lists(s.newest, name) {
		return
	}
	sched.Outside(func() {
		var err error
		if ids := s.versions(); len(ids) == 0 {
			s.newest = nil
		} else if s.newest == nil || s.newest.ID != ids[0] || lists(s.newest, name) {
			s.newest, err = s.verify(ids[0])
		}
		if err != nil {
			sched.Fail("lie: after a change to %s the newest version is not whole: %w", name, err)
		} else if s.newestStep() < s.promised {
			sched.Fail("lie: after a change to %s storage has step %d, where it had step %d", name, s.newestStep(), s.promised)
		}
	})
}

// verify reads a version, and compares it with the state of its step.
func (s *store) verify(id storage.ID) (*storage.Manifest, error) {
	ctx, place := context.Background(), s.files.Store()
	m, err := place.Manifest(ctx, id)
	if err != nil {
		return nil, err
	}
	arrays, chunks := s.state.arrays(m.Step), make([][]layout.Chunk, len(m.Parts))
	for i := range m.Parts {
		p := &m.Parts[i]
		data := make([]byte, p.Bytes())
		if err := place.ReadPart(ctx, p, 0, data); err != nil {
			return nil, err
		}
		chunks[i] = p.Chunks
		for _, c := range p.Chunks {
			j := slices.IndexFunc(arrays, func(a array) bool { return a.name == c.Name })
			if !c.Encoded() && (j < 0 || !bytes.Equal(data[:c.Bytes()], arrays[j].packed(c.Box))) {
				return nil, fmt.Errorf("%s has the wrong %q for step %d", p.Name(), c.Name, m.Step)
			}
			data = data[c.Bytes():]
		}
	}
	return m, s.checkCover(m.Step, chunks)
}

// checkCover requires every element of a step. What the Go values hold is left to a Load.
func (s *store) checkCover(step int, chunks [][]layout.Chunk) error {
	index, err := layout.NewIndex(chunks)
	if err != nil {
		return err
	}
	all := slices.Concat(chunks...)
	for _, a := range s.state.arrays(step) {
		whole := layout.Chunk{Name: a.name}
		if i := slices.IndexFunc(all, func(c layout.Chunk) bool { return c.Name == a.name }); i >= 0 {
			whole = all[i]
		}
		whole.Box = layout.Box{Start: make([]int, len(a.shape)), Size: a.shape}
		err = errors.Join(err, index.Check(&whole))
	}
	if s.state.Values {
		_, hasValue := index.Len("summary")
		if items, _ := index.Len("list"); !hasValue || items != s.state.listLength(step) {
			err = errors.Join(err, fmt.Errorf("step %d lacks some of its Go values", step))
		}
	}
	return err
}

// damage spoils a part of the newest version, which must cost no other.
func (s *store) damage() error {
	ids := s.versions()
	var before *storage.Manifest
	if len(ids) > 1 {
		before, _ = s.verify(ids[1]) // a fenced rank may have left one that is not whole
	}
	parts := slices.DeleteFunc(slices.Clone(s.newest.Parts), func(p storage.Part) bool { return p.Bytes() == 0 })
	part := sched.Pick(parts...)
	name := part.Name()
	switch content, _ := s.files.Read(name); sched.N(3) {
	case 0:
		s.files.Remove(name)
	case 1:
		s.files.Write(name, content[:sched.N(len(content))])
	default:
		content[part.Bytes()+sched.N(len(content)-part.Bytes())] ^= 1 // in the table, which every read goes by
		s.files.Write(name, content)
	}
	if lists(before, name) {
		return fmt.Errorf("lie: the damage to %s spoils two versions", name)
	}
	s.damaged, s.newest = s.newest.ID, before
	return nil
}

// checkLitter follows a job in which nothing has disturbed the writes. It must have left two versions at most.
func (s *store) checkLitter() error {
	ids, names := s.versions(), s.files.Names()
	for _, id := range append(ids[:min(2, len(ids))], s.damaged) {
		m, _ := s.files.Store().Manifest(context.Background(), id) // nil for a damaged one that is not there
		names = slices.DeleteFunc(names, func(name string) bool { return lists(m, name) || name == fmt.Sprintf("muster-%v.manifest", id) })
	}
	if names = slices.DeleteFunc(names, func(name string) bool {
		return !strings.Contains(name, ".part") && !strings.Contains(name, ".manifest")
	}); len(names) > 0 {
		return fmt.Errorf("leak: the store still has %q", names)
	}
	return nil
}
