package main

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
)

const (
	ratioPlotName = "ratios"
	plotWidth     = 820
	heldColor     = "#8fb8de"
	missedColor   = "#f0a58f"
)

var contenderColors = map[string]string{
	"muster": "#0060a8", "ompi4": "#e69f00", "ompi5": "#d55e00", "ucx": "#009e73", "mpich": "#b5589a", "netconn": "#777777",
}

// writePlots returns the path of each plot as a page in docs would link it.
func (p report) writePlots(dir, docs string) (map[string]string, error) {
	plots := map[string]string{}
	if results := slices.Concat(p.of(targets), p.of(namespaces)); len(results) > 0 {
		plots[ratioPlotName] = p.ratioPlot(results)
	}
	for _, r := range p.of(sweep) {
		if len(r.series[0].runs) > 0 {
			plots[r.row.name] = p.sweepPlot(r)
		}
	}
	links := map[string]string{}
	for name, svg := range plots {
		path := filepath.Join(dir, name+".svg")
		if err := os.WriteFile(path, []byte(svg), 0o644); err != nil {
			return nil, err
		}
		links[name] = path
		if relative, err := filepath.Rel(docs, path); err == nil && filepath.IsLocal(relative) {
			links[name] = relative
		}
	}
	return links, nil
}

// The ratio plot's rows run down one panel and then down a second, so that it fits on a screen.
const (
	ratioTop        = 104.0
	ratioPitch      = 17.0
	mostInOnePanel  = 24
	ratioLabelWidth = 184.0
)

func (p report) ratioPlot(results []result) string {
	panels := 1
	if len(results) > mostInOnePanel {
		panels = 2
	}
	rows, width := (len(results)+panels-1)/panels, plotWidth/float64(panels)
	c := &canvas{width: plotWidth, height: ratioTop + ratioPitch*float64(rows) + 32}
	c.title("Muster's time divided by the peer's: below 1, Muster is faster")
	p.ratioLegend(c)
	left := 0.0
	for panel := range slices.Chunk(results, rows) {
		p.ratioPanel(c, panel, left, left+width)
		left += width
	}
	return c.svg()
}

// ratioPanel draws a bar from 1 to each row's judged ratio, a line over its range, a tick at its target and
// a dot for each other peer.
func (p report) ratioPanel(c *canvas, results []result, left, right float64) {
	bottom := ratioTop + ratioPitch*float64(len(results))
	x := logAxis{0.25, 2, left + ratioLabelWidth, right - 52}
	for i, label := range []string{"≤ 1/4", "1/2", "1", "≥ 2"} {
		at := x.at(math.Ldexp(x.low, i))
		c.line(gridColor, 1, at, ratioTop, at, bottom)
		c.text(at, bottom+14, "middle", label)
	}
	c.line("#888888", 1, x.at(1), ratioTop, x.at(1), bottom)
	c.text(right-12, ratioTop-8, "end", "to ob1")

	for i, r := range results {
		y := ratioTop + ratioPitch*(float64(i)+0.5)
		c.text(x.from-8, y, "end", r.row.name)
		judged, color := p.judgedRatio(r), missedColor
		if p.verdict(r) == holds {
			color = heldColor
		}
		if judged.median > 0 {
			c.line(color, 11, x.at(1), y, x.at(judged.median), y)
			c.line(ink, 1, x.at(judged.lowest), y, x.at(judged.highest), y)
		}
		c.text(right-12, y, "end", formatRatio(judged.median))
		c.line(ink, 2, x.at(r.row.target), y-7, x.at(r.row.target), y+7)
		for _, peer := range p.peers(false) {
			if to := r.ratio(r.series[peer]).median; to > 0 {
				c.circle(x.at(to), y, 3.5, contenderColors[p.columns[peer].name], "white")
			}
		}
	}
}

func (p report) ratioLegend(c *canvas) {
	const left, pitch, upper, lower = 16.0, 220.0, 52.0, 74.0
	c.line(heldColor, 11, left, upper, left+14, upper)
	c.line(missedColor, 11, left+pitch, upper, left+pitch+14, upper)
	c.line(ink, 1, left+2*pitch, upper, left+2*pitch+14, upper)
	c.line(ink, 2, left+3*pitch+7, upper-7, left+3*pitch+7, upper+7)
	for i, label := range []string{"Open MPI ob1, target held", "Open MPI ob1, target missed", "range over the rounds", "target"} {
		c.text(left+pitch*float64(i)+20, upper, "start", label)
	}
	for i, peer := range p.peers(false) {
		c.circle(left+pitch*float64(i)+7, lower, 3.5, contenderColors[p.columns[peer].name], "white")
		c.text(left+pitch*float64(i)+20, lower, "start", p.columns[peer].title)
	}
}

// sweepPlot draws each contender's medians on logarithmic axes, and rings Muster's cliffs.
func (p report) sweepPlot(r result) string {
	const top, bottom, left, right = 48.0, 430.0, 76.0, plotWidth - 36.0
	c := &canvas{width: plotWidth, height: bottom + 52}
	c.title(sweepTitle(r.row) + " (half of a round trip)")
	sizes := r.row.sizes()
	curves := make([][]float64, len(r.series))
	for i, s := range r.series {
		for size := 0; size < len(sizes) && len(s.runs) > 0; size++ {
			curves[i] = append(curves[i], median(s.at(size)))
		}
	}
	all := slices.Concat(curves...)
	lowest, highest := int(math.Floor(math.Log10(slices.Min(all)))), int(math.Floor(math.Log10(slices.Max(all))))+1
	x, y := logAxis{1, float64(r.row.bytes), left, right}, logAxis{math.Pow10(lowest), math.Pow10(highest), bottom, top}
	for size := 1; size <= r.row.bytes; size *= 4 {
		at := x.at(float64(size))
		c.line(gridColor, 1, at, top, at, bottom)
		c.text(at, bottom+14, "middle", formatBytes(size))
	}
	c.text((left+right)/2, bottom+36, "middle", "Message size")
	for power := lowest; power <= highest; power++ {
		at := y.at(math.Pow10(power))
		c.line(gridColor, 1, left, at, right, at)
		c.text(left-8, at, "end", formatDecade(power))
	}

	// Backwards, so that Muster's curve lies on top.
	for i, curve := range slices.Backward(curves) {
		var points []float64
		for size, figure := range curve {
			points = append(points, x.at(float64(sizes[size])), y.at(figure))
		}
		if points != nil {
			c.line(contenderColors[p.columns[i].name], curveWidth(i), points...)
		}
	}
	cliffs := r.series[0].cliffs(sizes)
	for _, step := range cliffs {
		c.circle(x.at(float64(step.to)), y.at(curves[0][slices.Index(sizes, step.to)]), 7, "none", ink)
	}
	p.sweepLegend(c, left+16, top+18, curves, len(cliffs) > 0)
	return c.svg()
}

func (p report) sweepLegend(c *canvas, x, y float64, curves [][]float64, hasCliff bool) {
	for i, curve := range curves {
		if curve != nil {
			c.line(contenderColors[p.columns[i].name], curveWidth(i), x, y, x+24, y)
			c.text(x+32, y, "start", p.columns[i].title)
			y += 18
		}
	}
	if hasCliff {
		c.circle(x+12, y, 7, "none", ink)
		c.text(x+32, y, "start", "a cliff of Muster's")
	}
}

func curveWidth(column int) float64 {
	if column == 0 {
		return 3
	}
	return 1.5
}

// formatDecade names a power of ten of microseconds.
func formatDecade(power int) string {
	unit := "µs"
	if power >= 3 {
		unit, power = "ms", power-3
	}
	return fmt.Sprint(strconv.FormatFloat(math.Pow10(power), 'f', -1, 64), " ", unit)
}
