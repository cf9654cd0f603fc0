package storage

import (
	"context"
	"iter"
)

// A Backend holds files. Their names may have folders before them, with slashes. An error is taken
// to be transient unless it is a backoff.Permanent, or one of the system's that will not pass.
// No method touches its caller's memory once it has returned.
type Backend interface {
	// Put writes a whole file.
	Put(ctx context.Context, name string, content Content, mode Mode) error
	// Get reads from offset until into is full or the file ends, and returns the size of the whole file.
	// into is not empty. For a missing file the error is fs.ErrNotExist.
	Get(ctx context.Context, name string, offset int, into []byte) (size int, err error)
	// List gives what is directly in a folder, in any order. The top is "". A missing folder is empty.
	List(ctx context.Context, folder string) ([]Entry, error)
	// Delete removes one or more files of one folder. Some may be missing already.
	Delete(ctx context.Context, names []string) error
}

// A Mode says what Put promises.
type Mode int

const (
	// Replace makes the file appear whole or not at all, and durably. It creates the folder if need be.
	Replace Mode = iota
	// Exclusive is Replace, but fails with fs.ErrExist if the file is there.
	Exclusive
	// Volatile need be neither atomic nor durable. The content has the same size each time.
	Volatile
)

// Content is what a file is to hold.
type Content struct {
	Size int
	// Pieces gives the bytes in order, from the start each time. They stay valid until Put returns.
	Pieces iter.Seq[[]byte]
}

// Bytes is the content of a small file.
func Bytes(b []byte) Content {
	return Content{Size: len(b), Pieces: func(yield func([]byte) bool) { yield(b) }}
}

// An Entry is a file or a folder.
type Entry struct {
	Name   string // within the folder that was listed
	Size   int
	Folder bool
}
