package main

import (
	"bytes"
	"fmt"
	"html"
	"slices"
	"time"

	"bowout/test/lab"
)

const (
	width, left, right = 860, 276, 836
	top, rowHeight     = 92, 28
	barHeight          = 16
)

const style = `<style>
text { font: 13px sans-serif; fill: #1f2328 }
.title { font-size: 16px; font-weight: bold }
.tier { font-weight: bold }
.minor { fill: #59636e; font-size: 12px }
.inside { fill: #fff; font-size: 11px }
.running { fill: #b6dcc2 }
.stopping { fill: #c2570c }
.held { fill: #0b62c4 }
.grid { stroke: #e4e8ec }
</style>
`

// canvas draws bars on one time axis.
type canvas struct {
	bytes.Buffer

	start time.Time
	span  time.Duration
}

// draw pictures the drain from the reboot command until the host went down.
func draw(l *timeline, down time.Time) []byte {
	c := &canvas{start: l.start, span: down.Sub(l.start)}
	rows := 1
	for _, tier := range l.tiers {
		rows += len(tier.pods)
	}
	bottom := top + rows*rowHeight
	c.printf(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" width="%[1]d" role="img">`, width, bottom+36)
	c.printf(`<title>A reboot waits while pods stop tier by tier</title>%s`, style)
	c.printf(`<rect width="100%%" height="100%%" rx="8" fill="#fff"/>`)
	kubelet := map[bool]string{true: "simulated", false: "real"}[l.simulated]
	c.text(20, 30, "title", fmt.Sprintf("A reboot of %s, recorded in the lab with a %s kubelet", l.Node.Name, kubelet))
	c.legend()
	step := time.Second + (c.span / 15).Truncate(time.Second)
	for second := time.Duration(0); second <= c.span; second += step {
		x := c.x(c.start.Add(second))
		c.printf(`<path class="grid" d="M%d %dV%d"/>`, x, top-8, bottom)
		c.text(x-8, bottom+18, "minor", fmt.Sprintf("%.0f s", second.Seconds()))
	}

	y := top
	c.text(20, y+13, "tier", "host")
	c.text(96, y+13, "", "systemctl reboot")
	c.bar(y, "held", c.start, down, fmt.Sprintf("stays up for %.1f s, then reboots", c.span.Seconds()))
	for _, tier := range l.tiers {
		c.text(20, y+rowHeight+13, "tier", tier.name)
		byTurn := func(a, b *lab.Pod) int { return a.History().Signalled.Compare(b.History().Signalled) }
		replacements := l.Pods(tier.workload.Name).On(l.Spare)
		for i, pod := range slices.SortedFunc(slices.Values(tier.pods), byTurn) {
			y += rowHeight
			h := pod.History()
			c.text(96, y+13, "", pod.Name)
			c.bar(y, "running", c.start, h.Signalled, "")
			c.bar(y, "stopping", h.Signalled, h.Exited, fmt.Sprintf("%.1f s", h.Exited.Sub(h.Signalled).Seconds()))
			if i < len(replacements) {
				c.diamond(c.x(replacements[i].History().Running), y+barHeight/2)
			}
		}
	}
	c.printf("</svg>")
	return c.Bytes()
}

func (c *canvas) legend() {
	const y = 48
	for x, class := range []string{"running", "stopping"} {
		c.printf(`<rect class="%s" x="%d" y="%d" width="14" height="14" rx="2"/>`, class, 20+90*x, y)
	}
	c.text(40, y+12, "minor", "running")
	c.text(130, y+12, "minor", "stopping, after SIGTERM")
	c.diamond(300, y+7)
	c.text(312, y+12, "minor", "its replacement is ready on another node, so the budget opens")
}

func (c *canvas) diamond(x, y int) {
	c.printf(`<path d="M%d %dl5 5-5 5-5-5z" fill="#1a7f37"/>`, x, y-5)
}

func (c *canvas) bar(y int, class string, from, to time.Time, label string) {
	c.printf(`<rect class="%s" x="%d" y="%d" width="%d" height="%d"/>`, class, c.x(from), y, c.x(to)-c.x(from), barHeight)
	if label != "" {
		c.text(c.x(from)+6, y+12, "inside", label)
	}
}

func (c *canvas) text(x, y int, class, text string) {
	c.printf(`<text class="%s" x="%d" y="%d">%s</text>`, class, x, y, html.EscapeString(text))
}

func (c *canvas) x(at time.Time) int {
	return left + int((right-left)*at.Sub(c.start)/c.span)
}

func (c *canvas) printf(format string, args ...any) { fmt.Fprintf(c, format+"\n", args...) }
