package launch

import "context"

// Executable returns the path of a program that is named as for Run. It builds a Go package or file under dir.
func Executable(ctx context.Context, name, dir string) (string, error) {
	p, err := findProgram(name)
	if err != nil {
		return "", err
	}
	return p.executable(ctx, &janitor{dir: dir})
}
