// Package s3 lets package resilient keep checkpoints in S3, or in a store that speaks its protocol:
//
//	import _ "github.com/muster-ft/muster/ft/resilient/s3"
//
// The place for checkpoints may then be s3://bucket/prefix. The endpoint, the region, the credentials and the
// certificate authorities come from AWS's variables and files, which docs/configuration.md lists.
// An instance's metadata service is asked only if the environment says so.
package s3

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/s3utils"

	"github.com/muster-ft/muster/internal/checkpoint/storage"
)

// limits are the same for every bucket, except in tests.
type limits struct {
	// stall is how long a connection may carry nothing.
	stall    time.Duration
	attempts int
}

func init() {
	storage.Register("s3", func(location string) (storage.Backend, error) {
		return open(location, limits{stall: 20 * time.Second, attempts: 4})
	})
}

// open sends no request.
func open(location string, limits limits) (storage.Backend, error) {
	name, prefix, err := parseLocation(location)
	if err != nil {
		return nil, err
	}
	profile, err := loadProfile()
	if err != nil {
		return nil, err
	}
	endpoint, errEndpoint := profile.endpoint()
	credentials, errCredentials := profile.credentials()
	transport, errTransport := newTransport(profile.setting("ca_bundle", "AWS_CA_BUNDLE"), limits.stall)
	if err := errors.Join(errEndpoint, errCredentials, errTransport); err != nil {
		return nil, err
	}
	client, err := minio.NewCore(endpoint.Host, &minio.Options{
		Creds: credentials, Secure: endpoint.Scheme == "https", Transport: transport, MaxRetries: limits.attempts,
		Region: profile.region(),
	})
	if err != nil {
		return nil, err
	}
	// As in AWS's own tools. A private endpoint often has no name for both kinds of address.
	client.SetS3EnableDualstack(false)
	return &bucket{client: client, name: name, prefix: prefix}, nil
}

// parseLocation takes the prefix as it is written, with no escapes, as AWS's own tools do.
func parseLocation(location string) (bucket, prefix string, err error) {
	_, rest, _ := strings.Cut(location, "://")
	bucket, prefix, _ = strings.Cut(rest, "/")
	if err := s3utils.CheckValidBucketName(bucket); err != nil || strings.Contains(bucket, ":") {
		return "", "", fmt.Errorf("%q is no bucket's name: write s3://bucket/prefix, and name a server with AWS_ENDPOINT_URL", bucket)
	}
	folders := strings.FieldsFunc(prefix, func(r rune) bool { return r == '/' })
	if slices.Contains(folders, ".") || slices.Contains(folders, "..") {
		return "", "", errors.New("a prefix cannot have . or .. between its slashes")
	}
	return bucket, strings.Join(folders, "/"), nil
}
