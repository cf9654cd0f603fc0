package mpi

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const tutorialPage = "../docs/c-tutorial.md"

func readText(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// inTutorial returns the matches of a pattern, of which there must be some.
func inTutorial(t *testing.T, pattern string) [][]string {
	t.Helper()
	matches := regexp.MustCompile(pattern).FindAllStringSubmatch(readText(t, tutorialPage), -1)
	if len(matches) == 0 {
		t.Fatalf("nothing in %s matches %s", tutorialPage, pattern)
	}
	return matches
}

// editDistance counts the lines that must be added, removed or changed, even if only in their indentation.
func editDistance(from, to []string) int {
	row := make([]int, len(to)+1)
	for j := range row {
		row[j] = j
	}
	for i := range from {
		above := slices.Clone(row)
		row[0] = i + 1
		for j := range to {
			if row[j+1] = above[j]; from[i] != to[j] {
				row[j+1] = 1 + min(above[j], above[j+1], row[j])
			}
		}
	}
	return row[len(to)]
}

func TestTenLinesOfTheStencilAreForRecovery(t *testing.T) {
	plain, surviving := readText(t, "examples/stencil/plain.c"), readText(t, "examples/stencil/surviving.c")
	if strings.Contains(strings.ToLower(plain), "muster") {
		t.Error("the plain stencil knows of Muster")
	}
	if n := editDistance(strings.Split(plain, "\n"), strings.Split(surviving, "\n")); n != 10 {
		t.Errorf("%d lines differ, and the tutorial says ten", n)
	}
}

func TestTheTutorialsCodeIsFromTheFileLastLinked(t *testing.T) {
	var path, source string
	for _, match := range inTutorial(t, "(?s)\\(\\.\\./mpi/([^)]+\\.c)\\)|```c\n(.*?)```") {
		if link, code := match[1], match[2]; link != "" {
			path, source = link, readText(t, link)
		} else if !strings.Contains(source, code) {
			t.Errorf("%q does not hold\n%s", path, code)
		}
	}
}
