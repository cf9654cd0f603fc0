package s3

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/cenkalti/backoff/v4"
	"github.com/minio/minio-go/v7"

	"github.com/muster-ft/muster/internal/checkpoint/storage"
)

// A bucket is the storage.Backend of the keys beneath a prefix.
type bucket struct {
	client       *minio.Core
	name, prefix string
}

func (b *bucket) key(name string) string { return path.Join(b.prefix, name) }

// translate gives the client's error its meaning for the store, which need not retry what the client has.
func translate(err error) error {
	switch answer := minio.ToErrorResponse(err); {
	case err == nil:
		return nil
	case answer.Code == minio.NoSuchKey:
		return fs.ErrNotExist
	case answer.StatusCode == http.StatusPreconditionFailed:
		return fs.ErrExist
	case answer.StatusCode == http.StatusConflict: // of two conditional puts; the next try learns who won
		return err
	case answer.Code != "":
		err = fmt.Errorf("%s: %w", answer.Code, err)
	}
	return backoff.Permanent(err)
}

func (b *bucket) Put(ctx context.Context, name string, content storage.Content, mode storage.Mode) error {
	source, err := newSource(ctx, content)
	if err != nil {
		return err
	}
	defer source.close()
	// Over plain HTTP the client would otherwise sign the body in chunks, whose framing some servers store as data.
	options := minio.PutObjectOptions{DisableContentSha256: true}
	if mode == storage.Exclusive {
		options.SetMatchETagExcept("*")
	}
	// Only the end of its context stops the client's other uploads after one has failed.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	// The client waits for the server to abort a multipart upload, even when its context has ended.
	done, size := make(chan error, 1), int64(content.Size)
	go func() {
		_, err := b.client.Client.PutObject(ctx, b.name, b.key(name), io.NewSectionReader(source, 0, size), size, options)
		done <- err
	}()
	select {
	case err := <-done:
		return translate(err)
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (b *bucket) Get(ctx context.Context, name string, offset int, into []byte) (int, error) {
	var options minio.GetObjectOptions
	options.Set("Range", fmt.Sprintf("bytes=%d-%d", offset, offset+len(into)-1))
	body, info, header, err := b.client.GetObject(ctx, b.name, b.key(name), options)
	if minio.ToErrorResponse(err).StatusCode == http.StatusRequestedRangeNotSatisfiable {
		if info, err = b.client.StatObject(ctx, b.name, b.key(name), minio.StatObjectOptions{}); err == nil && info.Size > int64(offset) {
			return 0, errors.New("the server refuses a range that lies within the object")
		}
		return int(info.Size), translate(err)
	}
	if err != nil {
		return 0, translate(err)
	}
	defer func() { _ = body.Close() }()
	size := int(info.Size)
	if answer := header.Get("Content-Range"); answer != "" || offset > 0 && size > 0 || size < 0 {
		_, total, _ := strings.Cut(answer, "/")
		if size, err = strconv.Atoi(total); err != nil || size < 0 || !strings.HasPrefix(answer, fmt.Sprintf("bytes %d-", offset)) {
			return 0, backoff.Permanent(fmt.Errorf("the server was asked for the bytes from %d on, and answered with the range %q", offset, answer))
		}
	}
	// A body that breaks off is the connection's fault, and not the file's.
	_, err = io.ReadFull(body, into[:min(len(into), max(0, size-offset))])
	return size, err
}

func (b *bucket) List(ctx context.Context, folder string) (entries []storage.Entry, err error) {
	prefix := strings.TrimPrefix(b.key(folder)+"/", "/")
	for object := range b.client.ListObjectsIter(ctx, b.name, minio.ListObjectsOptions{Prefix: prefix, FetchOwner: new(false)}) {
		if object.Err != nil {
			return nil, translate(object.Err)
		}
		// A console's mark for a folder has an empty name, and dots would lead out of it.
		if name, isFolder := strings.CutSuffix(strings.TrimPrefix(object.Key, prefix), "/"); strings.Trim(name, ".") != "" {
			entries = append(entries, storage.Entry{Name: name, Size: int(object.Size), Folder: isFolder})
		}
	}
	// The client ends a listing in silence when its context ends.
	return append(entries, b.uploads(ctx, prefix)...), ctx.Err()
}

func (b *bucket) Delete(ctx context.Context, names []string) error {
	var objects []minio.ObjectInfo
	for _, name := range names {
		if final, upload := parseUpload(name); upload != "" {
			b.abort(ctx, b.key(final), upload)
		} else {
			objects = append(objects, minio.ObjectInfo{Key: b.key(name)})
		}
	}
	results, err := b.client.RemoveObjectsWithIter(ctx, b.name, slices.Values(objects), minio.RemoveObjectsOptions{})
	if err != nil {
		return translate(err)
	}
	// The loop runs to its end, since the client may yield again after being told to stop.
	for result := range results {
		if failure := translate(result.Err); err == nil && !errors.Is(failure, fs.ErrNotExist) {
			err = failure
		}
	}
	return cmp.Or(err, ctx.Err())
}
