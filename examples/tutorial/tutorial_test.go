package tutorial

import (
	"log"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/muster-ft/muster/examples/internal/jobtest"
)

const (
	tutorial = "../../docs/tutorial.md"
	readme   = "../../README.md"
)

func TestMain(m *testing.M) {
	if err := jobtest.Main(m, "../tutorial/plain", "../tutorial/surviving", "../sum"); err != nil {
		log.Fatal(err)
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// find returns the matches of a pattern in a page, of which there must be some.
func find(t *testing.T, page, pattern string) [][]string {
	t.Helper()
	matches := regexp.MustCompile(pattern).FindAllStringSubmatch(read(t, page), -1)
	if len(matches) == 0 {
		t.Fatalf("nothing in %s matches %s", page, pattern)
	}
	return matches
}

func TestCodeIsFromTheFileLastLinked(t *testing.T) {
	var path, source string
	for _, match := range find(t, tutorial, "(?s)\\(\\.\\./examples/tutorial/([^)]+\\.go)\\)|```go\n(.*?)```") {
		if link, code := match[1], match[2]; link != "" {
			path, source = link, read(t, link)
		} else if !strings.Contains(source, code) {
			t.Errorf("%q does not hold\n%s", path, code)
		}
	}
}

func TestReadmeShowsAllOfTheProgramsBody(t *testing.T) {
	_, rest, _ := strings.Cut(read(t, "../sum/main.go"), "\nfunc sum(")
	want := "func sum(" + rest
	for _, match := range find(t, readme, "(?s)```go\n(.*?)```") {
		if match[1] != want {
			t.Errorf("the README shows\n%s\nbut the program is\n%s", match[1], want)
		}
	}
}

// The pages show standard output in full. They show of standard error only the launcher's notices, and
// with no output they show a job that fails. The README's heat is left to that example's slow test.
func TestCommandsPrintWhatIsShown(t *testing.T) {
	const command = `(?m)^\$ muster run -n (\d+) (.*)\./examples/(sum|tutorial/\w+)(.*)\n((?:muster: .*\n)*)((?:total .*\n)*)`
	matches := find(t, tutorial, command)
	if all := find(t, tutorial, `(?m)^\$ muster `); len(all) != len(matches) {
		t.Errorf("only %d of %d commands can be run", len(matches), len(all))
	}
	matches = append(matches, find(t, readme, command)...)
	saved := t.TempDir()
	for _, match := range matches {
		flags, program, args, notices, output := match[2], match[3], match[4], match[5], match[6]
		t.Run(flags+filepath.Base(program), func(t *testing.T) {
			// The jobs that share a directory run in the page's order.
			if !strings.Contains(flags, "--checkpoints") {
				t.Parallel()
			}
			flags := strings.Replace(flags, "--checkpoints saved", "--checkpoints "+saved, 1)
			ranks, err := strconv.Atoi(match[1])
			if err != nil {
				t.Fatal(err)
			}
			got := jobtest.Start(t, jobtest.Spec{
				Program: "../" + program, Ranks: ranks, Flags: strings.Fields(flags), Args: strings.Fields(args),
			}).Wait()
			missing := slices.ContainsFunc(slices.Collect(strings.Lines(notices)), func(line string) bool {
				return !strings.Contains(got.Stderr, line)
			})
			if missing || got.Stdout != output || (got.ExitCode == 0) != (output != "") {
				t.Errorf("the page shows\n%sbut the result is %+v", match[0], got)
			}
		})
	}
}
