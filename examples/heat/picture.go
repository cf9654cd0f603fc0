package main

import (
	"bytes"
	"image"
	"image/color"
	"image/png"
	"math"
	"os"
)

const isothermSpacing = 8 // kelvin

// ramp holds red, green and blue at even intervals from cold to hot.
var ramp = [][3]float64{
	{225, 250, 255}, {70, 190, 235}, {35, 90, 180}, {16, 14, 40}, {150, 35, 90}, {245, 125, 35}, {255, 245, 190},
}

func writePicture(path string, p *plate) error {
	picture := image.NewRGBA(image.Rect(0, 0, p.width, p.height))
	for i, temperature := range p.cells {
		picture.SetRGBA(i%p.width, i/p.width, shade(temperature, isothermCover(p, i)))
	}
	var encoded bytes.Buffer
	if err := png.Encode(&encoded, picture); err != nil {
		return err
	}
	return os.WriteFile(path, encoded.Bytes(), 0o666)
}

// isothermCover says how much of cell i lies under a contour line, from 0 to 1.
func isothermCover(p *plate, i int) float64 {
	if p.fixed[i] {
		return 0
	}
	slope := math.Hypot(p.cells[i+1]-p.cells[i-1], p.cells[i+p.width]-p.cells[i-p.width]) / 2
	offset := math.Abs(math.Remainder(p.cells[i], isothermSpacing))
	if offset >= slope {
		return 0
	}
	return 1 - offset/slope
}

func shade(temperature, isotherm float64) color.RGBA {
	position := (temperature - cold) / (hot - cold) * float64(len(ramp)-1)
	stop := min(int(position), len(ramp)-2)
	channel := func(c int) uint8 {
		base := mix(ramp[stop][c], ramp[stop+1][c], position-float64(stop))
		return uint8(mix(base, 255, isotherm/3))
	}
	return color.RGBA{R: channel(0), G: channel(1), B: channel(2), A: 255}
}

func mix(a, b, share float64) float64 { return a + (b-a)*share }
