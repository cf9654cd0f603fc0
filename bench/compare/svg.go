package main

import (
	"fmt"
	"html"
	"math"
	"strings"
)

const (
	ink       = "#222222"
	gridColor = "#e3e3e3"
)

// A canvas collects the shapes of one SVG image.
type canvas struct {
	width, height float64
	shapes        strings.Builder
}

// svg paints the background white, so that the plot also reads on a dark page.
func (c *canvas) svg() string {
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%[1]g" height="%[2]g" viewBox="0 0 %[1]g %[2]g" font-family="sans-serif" font-size="12" fill="%[3]s">
<rect width="%[1]g" height="%[2]g" fill="white"/>
%[4]s</svg>
`, c.width, c.height, ink, &c.shapes)
}

func (c *canvas) title(text string) {
	fmt.Fprintf(&c.shapes, `<text x="16" y="26" font-size="15" font-weight="bold">%s</text>`+"\n", html.EscapeString(text))
}

// text is centred on y. Its anchor is start, middle or end.
func (c *canvas) text(x, y float64, anchor, text string) {
	fmt.Fprintf(&c.shapes, `<text x="%.1f" y="%.1f" text-anchor="%s">%s</text>`+"\n", x, y+4, anchor, html.EscapeString(text))
}

// line joins points, given as x and y in turn.
func (c *canvas) line(color string, width float64, points ...float64) {
	fmt.Fprintf(&c.shapes, `<polyline points="%s" fill="none" stroke="%s" stroke-width="%g" stroke-linejoin="round"/>`+"\n",
		strings.Trim(fmt.Sprintf("%.1f", points), "[]"), color, width)
}

func (c *canvas) circle(x, y, radius float64, fill, stroke string) {
	fmt.Fprintf(&c.shapes, `<circle cx="%.1f" cy="%.1f" r="%g" fill="%s" stroke="%s"/>`+"\n", x, y, radius, fill, stroke)
}

// A logAxis places the values from low to high between two coordinates. Others go to its ends.
type logAxis struct{ low, high, from, to float64 }

func (a logAxis) at(value float64) float64 {
	share := math.Log(value/a.low) / math.Log(a.high/a.low)
	return a.from + min(1, max(0, share))*(a.to-a.from)
}
