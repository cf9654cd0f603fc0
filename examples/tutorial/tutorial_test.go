package tutorial

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

const (
	tutorial = "../../docs/tutorial.md"
	readme   = "../../README.md"
)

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
