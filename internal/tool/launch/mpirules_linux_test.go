package launch

import "testing"

// Only Linux has the log in which a rank says that it follows another's failure.
func TestAFollowerIsNotBlamed(t *testing.T) {
	for name, c := range map[string]struct {
		cfg  Config
		code int
	}{
		"in MPI_Finalize":        {actors("verdict finish follow 75", "die"), 137},
		"though it is first":     {actors("follow 75", "verdict 3"), 3},
		"for a victim that is 0": {actors("verdict follow 75", "0"), 1},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c.cfg.MPI = true
			l := start(t, c.cfg)
			if <-l.returned; l.code != c.code || l.err != nil {
				t.Fatalf("got exit code %d and error %v, want %d", l.code, l.err, c.code)
			}
		})
	}
}
