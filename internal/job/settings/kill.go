package settings

import (
	"fmt"
	"strings"
)

// A KillPoint is a place in a job's traffic: that at which a rank has sent so many messages.
type KillPoint struct{ Rank, Message int }

func (k KillPoint) String() string { return fmt.Sprintf("%d@%d", k.Rank, k.Message) }

// ParseKillPoint reads RANK@MESSAGE.
func ParseKillPoint(text string) (*KillPoint, error) {
	rankText, messageText, _ := strings.Cut(text, "@")
	rank, rankErr := parseWhole(strings.TrimSpace(rankText))
	message, messageErr := parseWhole(strings.TrimSpace(messageText))
	if rankErr != nil || messageErr != nil || rank < 0 || message < 0 {
		return nil, fmt.Errorf("%q is not RANK@MESSAGE, such as 2@17", text)
	}
	return &KillPoint{rank, message}, nil
}
