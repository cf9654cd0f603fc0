package settings

import (
	"reflect"
	"strings"
	"testing"

	"github.com/muster-ft/muster/internal/host/nic"
)

func TestAFabricIsRead(t *testing.T) {
	for entries, want := range map[string]nic.Fabric{
		"GID_INDEX=-1 PKEY=auto":            {},
		"ACK_TIMEOUT=20 GID_INDEX=0":        {AckTimeout: 20, GIDIndex: new(uint8(0))},
		"ACK_TIMEOUT=67ms PKEY=0X800A":      {AckTimeout: 14, PKey: 0x800a},
		"ACK_TIMEOUT=68ms PKEY=010":         {AckTimeout: 15, PKey: 10},
		"ACK_TIMEOUT=1ns":                   {AckTimeout: 1},
		"SERVICE_LEVEL=3 TRAFFIC_CLASS=106": {ServiceLevel: 3, TrafficClass: 106},
	} {
		var variables []string
		for entry := range strings.FieldsSeq(entries) {
			variables = append(variables, "MUSTER_VERBS_"+entry)
		}
		if s, err := fromEnvironment(t, Settings{}, variables...); err != nil || !reflect.DeepEqual(s.Fabric, want) {
			t.Errorf("%s gave %+v and error %v, want %+v", entries, s.Fabric, err, want)
		}
	}
}
