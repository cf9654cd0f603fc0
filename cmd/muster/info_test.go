package main

import (
	"strings"
	"testing"
)

func TestInfoHonoursTheVariables(t *testing.T) {
	for name, c := range map[string]struct {
		transports, interfaces, protocols string
		want                              []string
		absent, err                       string
	}{
		"defaults": {want: []string{
			"shm shm - usable", "tcp lo 127.0.0.1/8 usable", "shm 0 to 32 B inline", "tcp 33 to 118784 B eager", "tcp 118785 B and up copy",
		}},
		"one transport": {transports: "tcp", want: []string{"shm - - refused: it is not in MUSTER_TRANSPORTS"}, absent: "ft.Alloc"},
		"chosen rails": {interfaces: "127.0.0.2", want: []string{
			"tcp lo - refused: it is not among 127.0.0.2", "tcp 127.0.0.2 127.0.0.2/32 usable",
		}},
		"an override": {protocols: "eager:1K,put:1M,get", want: []string{
			"shm 33 to 1024 B eager", "shm 1025 to 1048576 B put", "shm 1048577 B and up get", "tcp 1025 B and up copy",
		}},
		"no rail":        {transports: "tcp", interfaces: "nosuch0", absent: "PROTOCOL", err: "no rail is usable"},
		"a bad override": {protocols: "rdma", absent: "RAIL", err: "MUSTER_PROTOCOLS"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Setenv("MUSTER_TRANSPORTS", c.transports)
			t.Setenv("MUSTER_INTERFACES", c.interfaces)
			t.Setenv("MUSTER_PROTOCOLS", c.protocols)
			var output strings.Builder
			root := rootCommand()
			root.SetOut(&output)
			root.SetArgs([]string{"info"})
			if err := root.Execute(); (err != nil) != (c.err != "") || err != nil && !strings.Contains(err.Error(), c.err) {
				t.Errorf("got error %v, want %q", err, c.err)
			}
			got := strings.Join(strings.Fields(output.String()), " ")
			for _, want := range c.want {
				if !strings.Contains(got, want) {
					t.Errorf("%q is missing from\n%s", want, &output)
				}
			}
			if c.absent != "" && strings.Contains(got, c.absent) {
				t.Errorf("%q is in\n%s", c.absent, &output)
			}
		})
	}
}
