package main

import (
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
)

// findFiles returns, sorted, what `find -H root -type f` prints: root may be a symbolic link, but
// links beneath it are not followed. filepath.WalkDir would not do, because it tidies the paths.
func findFiles(root string, report func(error)) []string {
	var paths []string
	var visit func(path string, kind fs.FileMode)
	visit = func(path string, kind fs.FileMode) {
		if kind.IsRegular() {
			paths = append(paths, path)
		} else if kind.IsDir() {
			entries, err := os.ReadDir(path)
			if err != nil {
				report(err)
			}
			for _, entry := range entries {
				visit(strings.TrimSuffix(path, "/")+"/"+entry.Name(), entry.Type())
			}
		}
	}

	info, err := os.Stat(root)
	if err != nil {
		report(err)
		return nil
	}
	visit(root, info.Mode())
	slices.Sort(paths)
	return paths
}

func hashFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	hash := sha256.New()
	if _, err := io.Copy(hash, file); err != nil {
		return nil, err
	}
	return hash.Sum(nil), nil
}

var nameEscaper = strings.NewReplacer(`\`, `\\`, "\n", `\n`, "\r", `\r`)

// checksumLine follows GNU sha256sum, which starts a line with a backslash if it escaped the name.
func checksumLine(digest []byte, path string) string {
	if escaped := nameEscaper.Replace(path); escaped != path {
		return fmt.Sprintf(`\%x  %s`, digest, escaped)
	}
	return fmt.Sprintf("%x  %s", digest, path)
}
