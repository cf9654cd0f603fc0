package storage

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
)

func TestBothWaysToPublishReplaceNothing(t *testing.T) {
	for way, publish := range map[string]func(from, to string) error{"link": linkExclusive, "rename": renameExclusive} {
		folder := t.TempDir()
		put := func(text string) error {
			from := filepath.Join(folder, text)
			return errors.Join(os.WriteFile(from, []byte(text), 0o600), publish(from, filepath.Join(folder, "name")))
		}
		first, second := put("first"), put("second")
		if got, _ := os.ReadFile(filepath.Join(folder, "name")); first != nil || !errors.Is(second, fs.ErrExist) || string(got) != "first" {
			t.Errorf("by %s, the puts gave %v and %v, and left %q", way, first, second, got)
		}
	}
}
