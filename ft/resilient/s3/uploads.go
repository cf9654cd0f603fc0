package s3

import (
	"context"
	"encoding/base32"
	"path"
	"strings"

	"github.com/muster-ft/muster/internal/checkpoint/storage"
)

// A killed rank leaves its multipart upload unfinished, where it is paid for and not seen. So the store is shown
// each as a temporary file, whose token is uploadMark and the upload's id. This is done as far as the bucket's
// policy allows: no checkpoint depends on it.
const uploadMark = "UNFINISHEDMULTIPARTUPLOADS"

var tokens = base32.StdEncoding.WithPadding(base32.NoPadding)

// uploads gives the first thousand. Any more appear once those have been pruned.
func (b *bucket) uploads(ctx context.Context, prefix string) (entries []storage.Entry) {
	result, _ := b.client.ListMultipartUploads(ctx, b.name, prefix, "", "", "/", 1000)
	for _, upload := range result.Uploads {
		name := storage.Temporary(strings.TrimPrefix(upload.Key, prefix), uploadMark+tokens.EncodeToString([]byte(upload.UploadID)))
		entries = append(entries, storage.Entry{Name: name})
	}
	return entries
}

// parseUpload returns no id for the name of an object.
func parseUpload(name string) (final, id string) {
	folder, name := path.Split(name)
	final, token, _ := strings.Cut(name, "."+uploadMark)
	token, _, _ = strings.Cut(token, ".")
	decoded, _ := tokens.DecodeString(token)
	return folder + final, string(decoded)
}

func (b *bucket) abort(ctx context.Context, key, id string) {
	_ = b.client.AbortMultipartUpload(ctx, b.name, key, id)
}
