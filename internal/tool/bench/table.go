package bench

import (
	"fmt"
	"strconv"
	"strings"
)

const (
	labelWidth = 10
	valueWidth = 20
)

// A Row is one line of a table.
type Row struct {
	Label  int // the message size in bytes, or the number of ranks
	Values []float64
}

func formatHeader(title string, columns []string) string {
	header := fmt.Sprintf("# Muster %s Test\n%-*s", title, labelWidth, "# "+columns[0])
	for _, column := range columns[1:] {
		header += fmt.Sprintf("%*s", valueWidth, column)
	}
	return header + "\n"
}

func (r Row) format(decimals int) string {
	line := fmt.Sprintf("%-*d", labelWidth, r.Label)
	for _, value := range r.Values {
		line += fmt.Sprintf(" %*.*f", valueWidth-1, decimals, value)
	}
	return line + "\n"
}

// ParseRows reads the rows of tables in the OSU format, skipping headers and blank lines.
func ParseRows(text string) ([]Row, error) {
	var rows []Row
	for line := range strings.Lines(text) {
		fields := strings.Fields(line)
		if len(fields) == 0 || strings.HasPrefix(fields[0], "#") {
			continue
		}
		row, ok := parseRow(fields)
		if !ok {
			return nil, fmt.Errorf("not a row of a benchmark table: %q", strings.TrimSpace(line))
		}
		rows = append(rows, row)
	}
	return rows, nil
}

func parseRow(fields []string) (Row, bool) {
	label, err := strconv.Atoi(fields[0])
	if err != nil || len(fields) < 2 {
		return Row{}, false
	}
	row := Row{Label: label}
	for _, field := range fields[1:] {
		value, err := strconv.ParseFloat(field, 64)
		if err != nil {
			return Row{}, false
		}
		row.Values = append(row.Values, value)
	}
	return row, true
}
