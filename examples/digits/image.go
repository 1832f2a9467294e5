package main

import (
	"fmt"
	"image"
	"image/color"
	"image/draw"
	"image/png"
	"math"
	"os"
)

// The model was trained on ink scaled to fit a box, in the middle of a square of this side.
const side, box = 28, 20

// readImage returns a PNG file as the model wants it: ink is 1 and paper is 0.
func readImage(path string) ([]float32, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	picture, err := png.Decode(f)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	ink, bounds := findInk(picture)
	if bounds.Empty() {
		return nil, fmt.Errorf("%s is blank", path)
	}
	scale := box / float64(max(bounds.Dx(), bounds.Dy()))
	width, height := max(1, int(math.Round(float64(bounds.Dx())*scale))), max(1, int(math.Round(float64(bounds.Dy())*scale)))
	pixels := make([]float32, side*side)
	for y := range height {
		for x := range width {
			left, right := span(x, width, bounds.Dx())
			top, bottom := span(y, height, bounds.Dy())
			cell := image.Rect(left, top, right, bottom)
			pixels[(y+(side-height)/2)*side+x+(side-width)/2] = mean(ink, cell.Add(bounds.Min))
		}
	}
	return pixels, nil
}

// span returns which of so many pixels have their centres in cell i of n, or the nearest pixel if none has.
func span(i, n, pixels int) (from, to int) {
	from = min((2*i*pixels+n)/(2*n), pixels-1)
	return from, max((2*(i+1)*pixels+n)/(2*n), from+1)
}

// findInk returns how much each pixel differs from the paper, which is whatever colour the corner has, and the
// rectangle around those that differ much.
func findInk(picture image.Image) (ink *image.Gray, bounds image.Rectangle) {
	ink = image.NewGray(picture.Bounds())
	draw.Draw(ink, ink.Rect, image.NewUniform(color.White), image.Point{}, draw.Src)
	draw.Draw(ink, ink.Rect, picture, ink.Rect.Min, draw.Over)
	paper, darkest := ink.Pix[0], 1
	for i, level := range ink.Pix {
		ink.Pix[i] = max(level, paper) - min(level, paper)
		darkest = max(darkest, int(ink.Pix[i]))
	}
	for i, level := range ink.Pix {
		if ink.Pix[i] = uint8(int(level) * 255 / darkest); ink.Pix[i] > 127 {
			bounds = bounds.Union(image.Rect(0, 0, 1, 1).Add(image.Pt(i%ink.Stride, i/ink.Stride)).Add(ink.Rect.Min))
		}
	}
	return ink, bounds
}

func mean(ink *image.Gray, cell image.Rectangle) float32 {
	sum := 0
	for y := cell.Min.Y; y < cell.Max.Y; y++ {
		for x := cell.Min.X; x < cell.Max.X; x++ {
			sum += int(ink.GrayAt(x, y).Y)
		}
	}
	return float32(sum) / float32(255*cell.Dx()*cell.Dy())
}
