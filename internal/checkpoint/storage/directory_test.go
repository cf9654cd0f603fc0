package storage_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/muster-ft/muster/internal/checkpoint/layout"
	"github.com/muster-ft/muster/internal/checkpoint/storage"
	"github.com/muster-ft/muster/internal/host/sys"
	"github.com/muster-ft/muster/internal/testing/memstore"
)

const writerArgument = "as-writer"

// The test binary saves versions until it is killed, when its first argument says so.
func init() {
	if len(os.Args) == 3 && os.Args[1] == writerArgument {
		fmt.Fprintln(os.Stderr, writeForever(os.Args[2]))
		os.Exit(1)
	}
}

func writeForever(path string) error {
	ctx, token := context.Background(), fmt.Sprint(os.Getpid())
	s, err := storage.Open(path)
	if err != nil {
		return err
	}
	// The job before this one has been killed, and so need not be waited for.
	soon, cancel := context.WithTimeout(ctx, 9*time.Second)
	defer cancel()
	if _, err := s.Claim(soon, token, []sys.Process{sys.Identify(os.Getpid())}); err != nil {
		return err
	}
	j, err := begin(ctx, s, token)
	for err == nil {
		if err = j.save(ctx); err == nil {
			_, err = fmt.Println(j.saved.Sequence)
		}
	}
	return err
}

func namesIn(t testing.TB, path string) (names []string) {
	t.Helper()
	entries, err := os.ReadDir(path)
	must(t, err)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

func TestRealProcessesAreKilledWhileTheySave(t *testing.T) {
	t.Parallel()
	path, random := t.TempDir(), seeded(t)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for generation := 1; generation <= 8; generation++ {
		writer := exec.CommandContext(ctx, os.Args[0], writerArgument, path)
		writer.Stderr = os.Stderr
		out, err := writer.StdoutPipe()
		must(t, err)
		must(t, writer.Start())
		defer func() { _ = writer.Wait() }() // until then it is a zombie
		saved, lines := version(generation, 0, -1), bufio.NewScanner(out)
		for lines.Scan() {
			if saved.Sequence++; saved.Sequence == 1 {
				time.AfterFunc(time.Duration(random.IntN(5000))*time.Microsecond, func() { _ = writer.Process.Kill() })
			}
		}
		if saved.Sequence < 1 {
			t.Fatalf("job %d ended too soon", generation)
		}
		wantWhole(t, openDirectory(t, path), saved, fmt.Sprint("after job ", generation))
	}
	j := running(t, openDirectory(t, path), 2)
	wantTidy(t, namesIn(t, path), j, "at the end")
}

func TestOfManyClaimantsOfADirectoryOneWins(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "new", "place")
	errs, holders := make([]error, 6), make([]*storage.Holder, 6)
	var claimants sync.WaitGroup
	for i := range errs {
		s := openDirectory(t, path)
		claimants.Go(func() {
			var generation int
			if generation, errs[i] = s.Claim(t.Context(), fmt.Sprint(i), nil); errs[i] == nil {
				holders[i] = s.Hold(generation, 0, 0, fmt.Sprint(i), nil)
			}
		})
	}
	claimants.Wait()
	winners := 0
	for i, holder := range holders {
		if holder == nil {
			wantError(t, errs[i], storage.ErrBusy, path)
			continue
		}
		holder.Stop()
		winners++
	}
	if winners != 1 {
		t.Errorf("the claims gave %v", errs)
	}
}

func TestACopyAmongStrangersFilesOpens(t *testing.T) {
	from, to := t.TempDir(), t.TempDir()
	first := running(t, openDirectory(t, from), 2)
	must(t, first.store.Release(t.Context(), 1))
	must(t, os.CopyFS(to, os.DirFS(from)))
	in := func(name string) string { return filepath.Join(to, name) }
	must(t, errors.Join(
		os.WriteFile(in(".DS_Store"), nil, 0o600), os.Symlink("loop", in("loop")), os.Mkdir(in("lost+found"), 0),
		os.Mkdir(in("muster-7.claim"), 0o700), syscall.Mkfifo(in("muster-8.claim"), 0o600), os.Symlink("nowhere", in("muster-9.claim")),
		os.Remove(in("muster-1.0.1.manifest")), os.Symlink(filepath.Join(from, "muster-1.0.1.manifest"), in("muster-1.0.1.manifest")),
	))
	s := openDirectory(t, "file://"+to)
	wantWhole(t, s, first.saved, "in the copy")
	running(t, s, 2)
	wantVersions(t, s, version(2, 0, 1), version(2, 0, 0))
	wantWhole(t, first.store, first.saved, "in the original")
	if places, err := s.Places(t.Context()); len(places) != 1 {
		t.Errorf("the places are %v: %v", places, err)
	}
}

func TestPlacesBeneathAreIndependent(t *testing.T) {
	path := t.TempDir()
	top := openDirectory(t, filepath.Join(path, "top"))
	names := []string{"run-2", "..", ".", "", "a/b", "a%2Fb", "\x00\xff"}
	for _, name := range names {
		running(t, top.Sub(name), 1)
	}
	wantVersions(t, top)
	running(t, top, 3)
	for _, name := range names {
		wantVersions(t, top.Sub(name), version(1, 0, 0))
	}
	if places, err := top.Places(t.Context()); len(places) != 1+len(names) || len(namesIn(t, path)) != 1 {
		t.Errorf("the places are %v: %v", places, err)
	}
	wantVersions(t, openDirectory(t, top.Sub("a/b").String()), version(1, 0, 0))
}

func TestAWrongPlaceIsRefusedClearly(t *testing.T) {
	for location, want := range map[string]string{
		"":                  "no name",
		"s3://bucket/a":     `import _ "github.com/muster-ft/muster/ft/resilient/s3"`,
		"S3:/bucket/a":      "resilient/s3",
		"gs://bucket/a":     `"gs" is unknown`,
		"file://host/a":     "file:///path",
		"ftp://me:pw@a/b":   "login",
		"ftp://me:p/w@a/b%": "login",
	} {
		_, err := storage.Open(location)
		wantError(t, err, nil, want)
	}
	file := filepath.Join(t.TempDir(), "file")
	wantVersions(t, openDirectory(t, file))
	must(t, os.WriteFile(file, nil, 0o600))
	for _, path := range []string{file, filepath.Join(file, "beneath")} {
		_, err := openDirectory(t, path).Claim(t.Context(), "job", nil)
		wantError(t, err, syscall.ENOTDIR, "checkpoints in "+path)
	}
	storage.Register("readonly", func(string) (storage.Backend, error) {
		return memstore.New().With(func(_ context.Context, op memstore.Op) error {
			return map[memstore.Kind]error{memstore.Put: syscall.EROFS}[op.Kind]
		}), nil
	})
	_, err := openDirectory(t, "readonly://a").Claim(t.Context(), "job", nil)
	wantError(t, err, syscall.EROFS, "checkpoints in readonly://a: writing muster-1.claim")
}

// An endingContext ends when it has been asked so many times.
type endingContext struct {
	context.Context
	cancel func()
	left   int
}

func (c *endingContext) Err() error {
	if c.left--; c.left == 0 {
		c.cancel()
	}
	return c.Context.Err()
}

func TestAWriteCopiesNothingAndEndsWithItsContext(t *testing.T) {
	path, data := t.TempDir(), make([]byte, 16<<20)
	s := openDirectory(t, path)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err := s.WritePart(&endingContext{ctx, cancel, 10}, version(1, 0, 0), 0, 0, []layout.Chunk{flat("a", 0, len(data))}, [][]byte{data})
	if wantError(t, err, context.Canceled); namesIn(t, path) != nil {
		t.Errorf("%q are left", namesIn(t, path))
	}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	writeCut(t, s, data, 5)
	if runtime.ReadMemStats(&after); after.TotalAlloc-before.TotalAlloc > 1<<20 {
		t.Errorf("a write allocated %d bytes", after.TotalAlloc-before.TotalAlloc)
	}
}

// BenchmarkWrite takes turns, since a disk's speed drifts. TMPDIR chooses the disk.
func BenchmarkWrite(b *testing.B) {
	for _, size := range []int{64 << 20, 512 << 20} {
		b.Run(fmt.Sprint(size>>20, "MiB"), func(b *testing.B) {
			path, data := b.TempDir(), noise("data", size)
			s := openDirectory(b, path)
			var plain, stored timings
			for b.Loop() {
				plain.add(b, func() {
					file, err := os.Create(filepath.Join(path, "plain"))
					must(b, err)
					_, err = file.Write(data)
					must(b, errors.Join(err, file.Sync(), file.Close()))
				})
				must(b, os.Remove(filepath.Join(path, "plain")))
				stored.add(b, func() {
					p := writeCut(b, s, data)
					must(b, s.Commit(b.Context(), &storage.Manifest{ID: p.ID, Parts: []storage.Part{*p}}))
				})
				for _, name := range namesIn(b, path) {
					must(b, os.Remove(filepath.Join(path, name)))
				}
			}
			plain.report(b, "plain")
			stored.report(b, "stored")
		})
	}
}

// timings are in milliseconds.
type timings struct{ wall, cpu []float64 }

func (t *timings) add(b *testing.B, work func()) {
	cpu := func() int64 {
		var usage syscall.Rusage
		must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
		return usage.Utime.Nano() + usage.Stime.Nano()
	}
	began, used := time.Now(), cpu()
	work()
	t.wall, t.cpu = append(t.wall, time.Since(began).Seconds()*1e3), append(t.cpu, float64(cpu()-used)/1e6)
}

// report gives the medians, and the least time, which a busy machine disturbs least.
func (t *timings) report(b *testing.B, name string) {
	b.ReportMetric(slices.Sorted(slices.Values(t.wall))[len(t.wall)/2], name+"-ms")
	b.ReportMetric(slices.Min(t.wall), name+"-least-ms")
	b.ReportMetric(slices.Sorted(slices.Values(t.cpu))[len(t.cpu)/2], name+"-cpu-ms")
}

func TestALinkToNothingIsNamed(t *testing.T) {
	link := filepath.Join(t.TempDir(), "link")
	must(t, os.Symlink("purged", link))
	for _, place := range []string{link, filepath.Join(link, "beneath")} {
		_, err := openDirectory(t, place).Claim(t.Context(), "job", nil)
		wantError(t, err, nil, link+" is a link to purged, which does not exist")
	}
}
