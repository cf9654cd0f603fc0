// Package s3test runs an S3 server on loopback, and points a test's environment at it and at nothing else.
package s3test

import (
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3mem"
)

// Bucket is the one that a server has, and AccessKey is the id of the environment's credentials.
const Bucket, AccessKey = "bucket", "STATICKEY"

// An Interceptor stands between the client and the server, which is next.
type Interceptor func(w http.ResponseWriter, r *http.Request, next http.Handler)

// A Server keeps its objects in memory.
type Server struct {
	URL         string
	interceptor atomic.Pointer[Interceptor]
}

// Intercept has requests go to f from now on, or straight to the server if f is nil.
func (s *Server) Intercept(f Interceptor) { s.interceptor.Store(&f) }

// Start runs a server with TLS until the test ends. The test cannot be a parallel one.
func Start(t testing.TB) *Server { return start(t, true) }

// StartPlain is Start without TLS.
func StartPlain(t testing.TB) *Server { return start(t, false) }

func start(t testing.TB, secure bool) *Server {
	t.Helper()
	home := Isolate(t)
	objects := s3mem.New()
	if err := objects.CreateBucket(Bucket); err != nil {
		t.Fatal(err)
	}
	s, fake := &Server{}, gofakes3.New(objects).Server()
	s.Intercept(nil)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if f := *s.interceptor.Load(); f != nil {
			f(w, r, fake)
		} else {
			fake.ServeHTTP(w, r)
		}
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	t.Cleanup(server.Close)
	if secure {
		server.StartTLS()
		bundle := filepath.Join(home, "authority.pem")
		if err := os.WriteFile(bundle, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600); err != nil {
			t.Fatal(err)
		}
		t.Setenv("AWS_CA_BUNDLE", bundle)
	} else {
		server.Start()
	}
	s.URL = server.URL
	t.Setenv("AWS_ENDPOINT_URL", s.URL)
	t.Setenv("AWS_REGION", "us-east-1")
	t.Setenv("AWS_ACCESS_KEY_ID", AccessKey)
	t.Setenv("AWS_SECRET_ACCESS_KEY", "secret")
	return s
}

// Isolate hides the user's own AWS settings. It returns an empty folder, whose files config and credentials replace the user's.
func Isolate(t testing.TB) string {
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
		}
	}
	folder := t.TempDir()
	t.Setenv("AWS_CONFIG_FILE", filepath.Join(folder, "config"))
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", filepath.Join(folder, "credentials"))
	return folder
}
