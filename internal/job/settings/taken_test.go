package settings

import (
	"os"
	"strings"
	"testing"
)

func TestAChildOfARankRunsAloneUnlessItHasAPlaceOfItsOwn(t *testing.T) {
	const rank = "MUSTER_JOB=j MUSTER_RANK=1 MUSTER_SIZE=2"
	for _, c := range []struct {
		parent, child string
		want          Identity
	}{
		{parent: rank},
		{parent: "MUSTER_JOB=j MUSTER_SIZE=2 MUSTER_SPARE=1"},
		{parent: "SLURM_PROCID=1 SLURM_STEP_ID=0 SLURM_JOB_ID=7 SLURM_NTASKS=2"},
		{parent: rank, child: "MUSTER_JOB=nested", want: Identity{"nested", 1, 2}},
		{parent: rank, child: "MUSTER_RANK=0", want: Identity{"j", 0, 2}},
	} {
		t.Setenv(takenVariable, "")
		parent, err := fromEnvironment(t, Settings{}, strings.Fields(c.parent)...)
		if err != nil || parent.Identity.Size != 2 || parent.Identity.Take() != nil {
			t.Fatalf("%s: got %v, %v", c.parent, parent.Identity, err)
		}
		inherited := append(strings.Fields(c.parent+" "+c.child), takenVariable+"="+os.Getenv(takenVariable))
		if child, err := fromEnvironment(t, Settings{}, inherited...); err != nil || child.Identity != c.want || child.Spare {
			t.Errorf("%v: got %v, spare %v, %v", inherited, child.Identity, child.Spare, err)
		}
	}
}
