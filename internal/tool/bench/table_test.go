package bench

import (
	"reflect"
	"testing"
)

const rateTable = `# Muster Message Rate Test
# Size                    MB/s          Messages/s
8                        96.50         12062500.00
4194304               20971.52             5000.00
`

var rateRows = []Row{{8, []float64{96.5, 12062500}}, {4 << 20, []float64{20971.52, 5000}}}

func TestFormat(t *testing.T) {
	rate := named(t, "rate")
	if got := formatHeader(rate.title, rate.columns) + rateRows[0].format(2) + rateRows[1].format(2); got != rateTable {
		t.Errorf("got\n%swant\n%s", got, rateTable)
	}
}

func TestParseRows(t *testing.T) {
	if got, err := ParseRows("\n" + rateTable); err != nil || !reflect.DeepEqual(got, rateRows) {
		t.Errorf("got %v, %v; want %v", got, err, rateRows)
	}
	for _, text := range []string{"8", "8 fast", "warning: 3", "1.5 2"} {
		if rows, err := ParseRows(rateTable + text); err == nil {
			t.Errorf("%q was accepted: %v", text, rows)
		}
	}
}
