package launch

import (
	"os"
	"slices"
	"strings"
	"testing"
)

func TestMPIsExitRules(t *testing.T) {
	const second = `[ $MUSTER_RANK = 1 ] && `
	for name, c := range map[string]struct {
		cfg  Config
		code int
		said string
	}{
		"all finish":                {actors("finish", "end"), 0, ""},
		"abort":                     {actors("end 7", "MPI_Abort 7"), 7, "rank 1 aborted the job"},
		"abort with 0":              {actors("end 0", "MPI_Abort 0"), 0, "rank 1 aborted the job"},
		"fatal error":               {actors("end 5", "abort 5"), 5, "rank 1 aborted the job"},
		"fatal error and a tee":     {actors("end 0", "abort 0"), 1, "rank 1 aborted the job"},
		"fatal death":               {actors("verdict abort 75", "die", "end 75"), 137, "rank 1 failed: killed by SIGKILL"},
		"fatal exit":                {actors("verdict abort 75", "3"), 3, "rank 1 failed: exit status 3"},
		"fatal exit with 0":         {actors("verdict abort 75", "0"), 1, "rank 1 failed: exited without MPI_Finalize"},
		"a program's own 75":        {actors("verdict finish 75", "die"), 75, "rank 0 exited with status 75 after MPI_Finalize"},
		"a victim's own 77":         {actors("77", "verdict 1"), 77, "rank 0 failed: exit status 77"},
		"left, and then non-zero":   {actors("verdict finish", "leave 3"), 3, "rank 1 exited with status 3 after MPI_Finalize"},
		"one retires":               {actors("verdict finish", "leave 143"), 0, "rank 1 left the job"},
		"abort after a death":       {actors("verdict MPI_Abort 4", "die"), 4, "rank 0 aborted the job"},
		"survived death":            {actors("verdict finish", "die"), 0, "rank 1 failed: killed by SIGKILL"},
		"survived exit":             {actors("verdict finish", "3"), 0, "rank 1 failed: exit status 3"},
		"non-zero after the end":    {actors("finish", "end 6"), 6, "rank 1 exited with status 6 after MPI_Finalize"},
		"death after the end":       {actors("finish", "end die"), 137, "rank 1 failed: killed by SIGKILL"},
		"none finalizes":            {actors("0", "0"), 1, "exited without MPI_Finalize"},
		"none finalizes, one fails": {actors("0", "verdict 8"), 8, "rank 1 failed: exit status 8"},
		"exit before joining":       {wrap(second+`exit 9; exec "$@"`, actors("end", "end")), 9, "ending the job, since rank 1 failed"},
		"exit 0 before joining":     {wrap(second+`exit 0; exec "$@"`, actors("end", "end")), 1, "ending the job, since rank 1 failed"},
		"not MPI":                   {shell(2, "true"), 0, ""},
		"not MPI, and fails":        {shell(2, second+"exit 4; exec sleep 600"), 4, "ending the job, since rank 1 failed"},
		"not MPI, and dies":         {shell(2, second+"kill -KILL $$; exec sleep 600"), 137, "ending the job, since rank 1 failed"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c.cfg.MPI = true
			l := start(t, c.cfg)
			<-l.returned
			if said := l.stderr.String(); l.code != c.code || l.err != nil || !strings.Contains(said, c.said) || c.said == "" && said != "" {
				t.Fatalf("got exit code %d and error %v, want %d and %q", l.code, l.err, c.code, c.said)
			}
		})
	}
}

func TestEachAppHasItsOwnRanks(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	here, err := os.Getwd()
	must(t, err)
	args := func(word string) []string {
		return []string{"-c", "echo " + word + " $MUSTER_RANK $MUSTER_APPNUM $OMPI_COMM_WORLD_RANK/$PMI_SIZE $COLOUR $(pwd)"}
	}
	l := start(t, Config{Ranks: 3, MPI: true, Env: []string{"COLOUR=red"}, Apps: []App{
		{Ranks: 1, Program: "sh", Args: args("first")},
		{Ranks: 2, Program: "sh", Args: args("second"), Env: []string{"COLOUR=blue"}, Dir: dir},
	}}).wantExit(0)
	want := []string{"first 0 0 0/3 red " + here + "\n", "second 1 1 1/3 blue " + dir + "\n", "second 2 1 2/3 blue " + dir + "\n"}
	if got := slices.Sorted(strings.Lines(l.stdout.String())); !slices.Equal(got, want) {
		t.Fatalf("got %q, want %q", got, want)
	}
}
