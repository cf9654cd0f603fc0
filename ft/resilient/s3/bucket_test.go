package s3

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"

	"github.com/muster-ft/muster/internal/checkpoint/layout"
	"github.com/muster-ft/muster/internal/checkpoint/storage"
	"github.com/muster-ft/muster/internal/testing/s3test"
)

const (
	location = "s3://" + s3test.Bucket + "/some runs/heat+1"
	// multipart is more than the client sends in one request.
	multipart = 16<<20 + 12345
)

var patient = limits{stall: time.Minute, attempts: 1}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func connect(t *testing.T, limits limits) (*storage.Store, *bucket) {
	t.Helper()
	backend, err := open(location, limits)
	must(t, err)
	return storage.New(backend, location), backend.(*bucket)
}

func noise(size int) []byte {
	b := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b)
	return b
}

func write(ctx context.Context, s *storage.Store, id storage.ID, pieces ...[]byte) (storage.Part, error) {
	var chunks []layout.Chunk
	for i, piece := range pieces {
		chunks = append(chunks, layout.Chunk{Name: fmt.Sprint(i), Type: "u8", Element: 1, Box: layout.Box{Start: []int{0}, Size: []int{len(piece)}}})
	}
	return s.WritePart(ctx, id, 0, 0, chunks, pieces)
}

func commit(t *testing.T, s *storage.Store, id storage.ID, pieces ...[]byte) *storage.Part {
	t.Helper()
	p, err := write(t.Context(), s, id, pieces...)
	must(t, err)
	must(t, s.Commit(t.Context(), &storage.Manifest{ID: id, Ranks: 1, Parts: []storage.Part{p}}))
	must(t, s.Prune(t.Context(), id, nil))
	m, err := s.Manifest(t.Context(), id)
	must(t, err)
	return &m.Parts[0]
}

func names(t *testing.T, b *bucket) (names []string) {
	t.Helper()
	entries, err := b.List(t.Context(), "")
	must(t, err)
	for _, entry := range entries {
		names = append(names, entry.Name)
	}
	slices.Sort(names)
	return names
}

func TestAMultipartUploadIsReadBackByRanges(t *testing.T) {
	for name, start := range map[string]func(testing.TB) *s3test.Server{"TLS": s3test.Start, "plain": s3test.StartPlain} {
		t.Run(name, func(t *testing.T) {
			var parts atomic.Int32
			start(t).Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
				if r.URL.Query().Has("partNumber") {
					parts.Add(1)
				}
				next.ServeHTTP(w, r)
			})
			s, err := storage.Open(location)
			must(t, err)
			data := noise(multipart)
			p := commit(t, s, storage.ID{Generation: 1}, data[:7], nil, data[7:1<<20], data[1<<20:])
			if parts.Load() != 2 {
				t.Errorf("the upload had %d parts", parts.Load())
			}
			for _, r := range [][2]int{{0, len(data)}, {3, 9}, {16<<20 - 5, 16<<20 + 5}, {len(data) - 1, len(data)}} {
				got := make([]byte, r[1]-r[0])
				if must(t, s.ReadPart(t.Context(), p, r[0], got)); !bytes.Equal(got, data[r[0]:r[1]]) {
					t.Errorf("the range %v is wrong", r)
				}
			}
		})
	}
}

func TestAJobsLifeInABucket(t *testing.T) {
	s3test.Start(t)
	ctx := t.Context()
	s, b := connect(t, patient)
	_, err := s.Claim(ctx, "first", nil)
	must(t, err)
	must(t, s.Check(ctx, 1, "first"))
	commit(t, s.Sub("second run"), storage.ID{Generation: 1}, noise(5))
	commit(t, s, storage.ID{Generation: 1}, noise(5))
	// A rank is killed in the middle of a part.
	_, err = b.client.NewMultipartUpload(ctx, b.name, b.key("muster-1.0.1-0-0.part"), minio.PutObjectOptions{})
	must(t, err)
	if !slices.ContainsFunc(names(t, b), func(name string) bool { return strings.HasSuffix(name, ".tmp") }) {
		t.Error("the unfinished upload is not listed")
	}
	must(t, s.Release(ctx, 1))
	if generation, err := s.Claim(ctx, "second", nil); generation != 2 {
		t.Fatalf("the second job has generation %d: %v", generation, err)
	}
	commit(t, s, storage.ID{Generation: 2}, noise(5))
	must(t, s.VerifyPart(ctx, commit(t, s, storage.ID{Generation: 2, Sequence: 1})))
	want := []string{
		"muster-2.0.0-0-0.part", "muster-2.0.0.manifest", "muster-2.0.1-0-0.part",
		"muster-2.0.1.committed", "muster-2.0.1.manifest", "muster-2.claim", "second%20run",
	}
	if got := names(t, b); !slices.Equal(got, want) {
		t.Errorf("the bucket has %q, want %q", got, want)
	}
	if places, err := s.Places(ctx); len(places) != 2 {
		t.Errorf("the places are %v: %v", places, err)
	}
}

func TestAnExclusivePutReplacesNothing(t *testing.T) {
	s3test.Start(t)
	_, b := connect(t, patient)
	must(t, b.Put(t.Context(), "name", storage.Bytes([]byte("first")), storage.Exclusive))
	if err := b.Put(t.Context(), "name", storage.Bytes([]byte("second")), storage.Exclusive); !errors.Is(err, fs.ErrExist) {
		t.Errorf("the second put gave %v", err)
	}
	got := make([]byte, 10)
	if size, err := b.Get(t.Context(), "name", 0, got); err != nil || string(got[:size]) != "first" {
		t.Errorf("the object holds %q: %v", got, err)
	}
}

func TestAChangedObjectIsDamaged(t *testing.T) {
	s3test.Start(t)
	s, b := connect(t, patient)
	p := commit(t, s, storage.ID{Generation: 1}, noise(1000))
	for _, size := range []int{0, 500, 1002, 1004, 2000, -1} {
		if size < 0 {
			must(t, b.Delete(t.Context(), []string{p.Name(), "never there"}))
		} else {
			must(t, b.Put(t.Context(), p.Name(), storage.Bytes(noise(size)), storage.Replace))
		}
		if err := s.ReadPart(t.Context(), p, 0, make([]byte, 1)); !errors.Is(err, storage.ErrDamaged) {
			t.Errorf("with %d bytes: %v", size, err)
		}
	}
}

func refuse(status int, code string) s3test.Interceptor {
	return func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.WriteHeader(status)
		fmt.Fprintf(w, "<Error><Code>%s</Code><Message>no</Message></Error>", code)
	}
}

// halfAnswer sends the headers and half of the body, and then calls end.
func halfAnswer(end func(*http.Request)) s3test.Interceptor {
	return func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		whole := httptest.NewRecorder()
		next.ServeHTTP(whole, r)
		for name, values := range whole.Header() {
			w.Header()[name] = values
		}
		w.WriteHeader(whole.Code)
		_, _ = w.Write(whole.Body.Bytes()[:whole.Body.Len()/2])
		w.(http.Flusher).Flush()
		end(r)
	}
}

func breakOff(*http.Request) { panic(http.ErrAbortHandler) }

func TestAFailingServerIsNoDamage(t *testing.T) {
	server := s3test.Start(t)
	ctx, id := t.Context(), storage.ID{Generation: 1}
	s, b := connect(t, patient)
	p := commit(t, s, id, noise(1000))
	for _, c := range []struct {
		status int
		code   string
	}{{500, "InternalError"}, {403, "AccessDenied"}, {404, "NoSuchBucket"}} {
		server.Intercept(refuse(c.status, c.code))
		_, errWrite := write(ctx, s, id, noise(5))
		_, errList := s.Versions(ctx)
		for i, err := range []error{errWrite, errList, s.VerifyPart(ctx, p), b.Delete(ctx, []string{"a", "b"})} {
			if err == nil || errors.Is(err, storage.ErrDamaged) || !strings.Contains(err.Error(), c.code) {
				t.Errorf("%s: call %d gave %v", c.code, i, err)
			}
		}
	}
	for name, fault := range map[string]s3test.Interceptor{
		"a broken answer": halfAnswer(breakOff),
		"no ranges": func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			r.Header.Del("Range")
			next.ServeHTTP(w, r)
		},
	} {
		server.Intercept(fault)
		if err := s.VerifyPart(ctx, p); err == nil || errors.Is(err, storage.ErrDamaged) {
			t.Errorf("%s gave %v", name, err)
		}
	}
}

func TestAPassingFaultIsRetried(t *testing.T) {
	server := s3test.Start(t)
	s, err := storage.Open(location)
	must(t, err)
	once := func(fault s3test.Interceptor) {
		var done atomic.Bool
		server.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			if done.Swap(true) {
				next.ServeHTTP(w, r)
			} else {
				fault(w, r, next)
			}
		})
	}
	once(refuse(503, "SlowDown"))
	p := commit(t, s, storage.ID{Generation: 1}, noise(1000))
	once(halfAnswer(breakOff))
	must(t, s.VerifyPart(t.Context(), p))
}

func TestAHangingServerIsGivenUp(t *testing.T) {
	server := s3test.Start(t)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	s, _ := connect(t, patient)
	p := commit(t, s, storage.ID{Generation: 1}, noise(1000))
	hang := func(*http.Request) { <-ctx.Done() }
	s, b := connect(t, limits{stall: 100 * time.Millisecond, attempts: 1})
	gaveUp := func(what string, err error) {
		t.Helper()
		if err == nil || ctx.Err() != nil || errors.Is(err, storage.ErrDamaged) || !strings.Contains(err.Error(), "timeout") {
			t.Errorf("%s: %v", what, err)
		}
	}
	server.Intercept(func(_ http.ResponseWriter, r *http.Request, _ http.Handler) { hang(r) })
	_, err := s.Versions(ctx)
	gaveUp("no answer", err)
	_, err = write(ctx, s, p.ID, make([]byte, 15<<20))
	gaveUp("a body that is not taken", err)
	server.Intercept(halfAnswer(hang))
	_, err = b.Get(ctx, p.Name(), 0, make([]byte, 1000))
	gaveUp("half an answer", err)
}

func TestAnUploadEndsWithItsContext(t *testing.T) {
	server := s3test.Start(t)
	s, b := connect(t, patient)
	ctx, cancel := context.WithCancel(t.Context())
	server.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Method == http.MethodPost {
			next.ServeHTTP(w, r)
			return
		}
		cancel()
		<-t.Context().Done() // the abort hangs too
	})
	data, began := make([]byte, multipart), time.Now()
	if _, err := write(ctx, s, storage.ID{Generation: 1}, data); !errors.Is(err, context.Canceled) || time.Since(began) > patient.stall/2 {
		t.Errorf("after %v: %v", time.Since(began), err)
	}
	clear(data) // for the race detector
	if entries, err := b.List(ctx, ""); err == nil {
		t.Errorf("a listing that was cut short passes for %v", entries)
	}
}
