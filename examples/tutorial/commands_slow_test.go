//go:build slow

package tutorial

import (
	"log"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/muster-ft/muster/examples/internal/jobtest"
)

func TestMain(m *testing.M) {
	if err := jobtest.Main(m, "../tutorial/plain", "../tutorial/surviving", "../sum"); err != nil {
		log.Fatal(err)
	}
}

// The pages show standard output in full. They show of standard error only the launcher's notices, and
// with no output they show a job that fails. The README's heat is left to that example's slow test.
func TestSlowCommandsPrintWhatIsShown(t *testing.T) {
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
