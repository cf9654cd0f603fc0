package catalog

import (
	"bytes"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"text/tabwriter"

	"github.com/dustin/go-humanize"
)

// Write prints each place's versions, their faults, and the arrays of the newest that lists any.
func Write(w io.Writer, places []Place) error {
	var text bytes.Buffer
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for i, place := range places {
		if i > 0 {
			fmt.Fprintln(table)
		}
		fmt.Fprintln(table, place.Location)
		writeVersions(table, place.Versions)
		if newest := slices.IndexFunc(place.Versions, func(v Version) bool { return v.Contents != nil }); newest >= 0 {
			writeArrays(table, place.Versions[newest])
		}
	}
	_ = table.Flush() // to memory
	_, err := w.Write(regexp.MustCompile(`(?m) +$`).ReplaceAll(text.Bytes(), nil))
	return err
}

func writeVersions(w io.Writer, versions []Version) {
	fmt.Fprintln(w, "VERSION\tSTEP\tRANKS\tTIME\tSIZE\t")
	for _, v := range versions {
		state := ""
		if v.Verified {
			state = "ok"
		} else if v.Faults != nil {
			state = "cannot be loaded"
		}
		if v.Contents == nil {
			fmt.Fprintf(w, "%s\t-\t-\t-\t-\t%s\n", v.Name, state)
			continue
		}
		when := v.Time.Local().Format("2006-01-02 15:04:05 MST")
		fmt.Fprintf(w, "%s\t%d\t%d\t%s\t%s\t%s\n", v.Name, v.Step, v.Ranks, when, humanize.IBytes(uint64(v.Bytes)), state)
	}
	for _, v := range versions {
		for _, fault := range v.Faults {
			fmt.Fprintf(w, "version %s: %s\n", v.Name, fault)
		}
	}
}

func writeArrays(w io.Writer, v Version) {
	if v.Arrays == nil {
		return
	}
	fmt.Fprintf(w, "\nARRAY IN %s\tTYPE\tSHAPE\tSIZE\t\n", v.Name)
	for _, a := range v.Arrays {
		note := ""
		if a.Constant {
			note = "constant"
		}
		// A type needs no quotes round it, but it comes from a file too.
		kind := strconv.Quote(a.Type)
		fmt.Fprintf(w, "%q\t%s\t%v\t%s\t%s\n", a.Name, kind[1:len(kind)-1], a.Shape, humanize.IBytes(uint64(a.Bytes)), note)
	}
}
