package deaths

import (
	"os"
	"testing"
)

func TestTheFirstTimeOfADeathStands(t *testing.T) {
	launchers := Create(2)
	defer launchers.Close()
	ranks := Open(os.Getpid(), launchers.Address)
	defer ranks.Close()
	noticed, logged := ranks.Note(1)
	second, _ := launchers.Note(0)
	if first, _ := launchers.Note(1); !logged || first != noticed || first > second {
		t.Errorf("a death that was noted at %v (%v) is at %v, and the next at %v", noticed, logged, first, second)
	}
	for _, member := range []int{-1, 2} {
		if _, logged := ranks.Note(member); logged {
			t.Errorf("there is room for member %d", member)
		}
	}
	if _, logged := Open(os.Getpid(), "0:0").Note(0); logged {
		t.Error("a log that is out of reach took a note")
	}
}
