// Package memstore is a storage.Backend in memory, with a hook through which tests make it fail, hang or die.
package memstore

import (
	"context"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/muster-ft/muster/internal/checkpoint/storage"
)

// A Kind is one of the backend's methods.
type Kind string

// The kinds.
const (
	Put    Kind = "put"
	Get    Kind = "get"
	List   Kind = "list"
	Delete Kind = "delete"
)

// A Phase is a point in an operation.
type Phase string

const (
	// Before is when nothing has happened.
	Before Phase = "before"
	// During is when a Put has left half of its bytes in a temporary file, which stays if the hook fails.
	// A volatile Put has them in the file itself. A Get has read half, and a List has its entries.
	During Phase = "during"
	// After is when a Put or a Delete has taken effect, and its caller does not know.
	After Phase = "after"
)

// An Op is a point at which the hook is called. A Delete is one operation for each file.
type Op struct {
	Kind  Kind
	Phase Phase
	Name  string
	Size  int // of a Put or a Get
}

// A Hook ends the operation by returning an error. It may block, since no lock is held.
type Hook func(ctx context.Context, op Op) error

// A Backend is one client's view of some files.
type Backend struct {
	*files
	hook Hook
}

type files struct {
	mu      sync.Mutex
	content map[string][]byte // whose values never change
}

// New returns an empty backend.
func New() *Backend { return &Backend{files: &files{content: map[string][]byte{}}} }

// With returns a view of the same files that calls hook.
func (b *Backend) With(hook Hook) *Backend { return &Backend{files: b.files, hook: hook} }

// Store returns the place at the top.
func (b *Backend) Store() *storage.Store { return storage.New(b, "memory") }

// Snapshot returns a copy of the files as they are, without a hook.
func (b *Backend) Snapshot() *Backend {
	b.mu.Lock()
	defer b.mu.Unlock()
	return &Backend{files: &files{content: maps.Clone(b.content)}}
}

// Names lists all files, in order.
func (b *Backend) Names() []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Sorted(maps.Keys(b.content))
}

// Read returns a copy of a file. Like Write and Remove, it calls no hook.
func (b *Backend) Read(name string) (content []byte, there bool) {
	content, there = b.lookUp(name)
	return slices.Clone(content), there
}

// Write sets a file's content.
func (b *Backend) Write(name string, content []byte) { b.set(name, slices.Clone(content), true) }

// Remove removes a file.
func (b *Backend) Remove(name string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.content, name)
}

func (b *Backend) lookUp(name string) ([]byte, bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	content, there := b.content[name]
	return content, there
}

func (b *Backend) set(name string, content []byte, replace bool) (done bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if _, there := b.content[name]; there && !replace {
		return false
	}
	b.content[name] = content
	return true
}

func (b *Backend) at(ctx context.Context, kind Kind, phase Phase, name string, size int) error {
	if b.hook == nil {
		return nil
	}
	return b.hook(ctx, Op{Kind: kind, Phase: phase, Name: name, Size: size})
}

// Put goes on even if its temporary file has been removed, as an object store would.
func (b *Backend) Put(ctx context.Context, name string, content storage.Content, mode storage.Mode) error {
	if err := b.at(ctx, Put, Before, name, content.Size); err != nil {
		return err
	}
	data := slices.Concat(slices.Collect(content.Pieces)...)
	torn := name
	if mode != storage.Volatile {
		torn = storage.Temporary(name, strings.Repeat("A", 26))
	}
	b.set(torn, data[:len(data)/2], true)
	if err := b.at(ctx, Put, During, name, content.Size); err != nil {
		return err
	}
	if torn != name {
		b.Remove(torn)
	}
	if !b.set(name, data, mode != storage.Exclusive) {
		return fs.ErrExist
	}
	return b.at(ctx, Put, After, name, content.Size)
}

// Get is storage.Backend's.
func (b *Backend) Get(ctx context.Context, name string, offset int, into []byte) (int, error) {
	if err := b.at(ctx, Get, Before, name, len(into)); err != nil {
		return 0, err
	}
	content, there := b.lookUp(name)
	if !there {
		return 0, fs.ErrNotExist
	}
	rest := content[min(offset, len(content)):]
	copy(into[:len(into)/2], rest)
	if err := b.at(ctx, Get, During, name, len(into)); err != nil {
		return 0, err
	}
	copy(into, rest)
	return len(content), nil
}

// List is storage.Backend's.
func (b *Backend) List(ctx context.Context, folder string) ([]storage.Entry, error) {
	if err := b.at(ctx, List, Before, folder, 0); err != nil {
		return nil, err
	}
	var entries []storage.Entry
	b.mu.Lock()
	for _, path := range slices.Sorted(maps.Keys(b.content)) {
		if rest, within := strings.CutPrefix("/"+path, strings.TrimSuffix("/"+folder, "/")+"/"); within {
			entry := storage.Entry{}
			if entry.Name, _, entry.Folder = strings.Cut(rest, "/"); !entry.Folder {
				entry.Size = len(b.content[path])
			}
			entries = append(entries, entry)
		}
	}
	b.mu.Unlock()
	if err := b.at(ctx, List, During, folder, 0); err != nil {
		return nil, err
	}
	return slices.Compact(entries), nil
}

// Delete is storage.Backend's.
func (b *Backend) Delete(ctx context.Context, names []string) error {
	for _, name := range names {
		if err := b.at(ctx, Delete, Before, name, 0); err != nil {
			return err
		}
		b.Remove(name)
		if err := b.at(ctx, Delete, After, name, 0); err != nil {
			return err
		}
	}
	return nil
}
