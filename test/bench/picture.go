package main

import (
	"bytes"
	"fmt"
	"html"
	"time"

	"bowout/test/lab"
)

const (
	width, left, right = 860, 200, 836
	top, rowHeight     = 84, 58
	barHeight          = 36
	// Each bar is the requests of one bucket. The axis begins lead before the first command.
	bucket, lead = 500 * time.Millisecond, quietPeriod
	// sentPerBucket counts both Services. Requests go out on time, so those that did not fail were served.
	sentPerBucket = int(2 * lab.RequestRate * bucket / time.Second)
)

const style = `<style>
text { font: 13px sans-serif; fill: #1f2328 }
.title { font-size: 16px; font-weight: bold }
.name { font-weight: bold }
.minor { fill: #59636e; font-size: 12px }
.served { fill: #b6dcc2 }
.failed { fill: #cf222e }
.off { fill: #59636e }
.grid { stroke: #e4e8ec }
</style>`

// chart draws on one time axis, which counts from each run's first command.
type chart struct {
	bytes.Buffer

	span time.Duration
}

// drawRequests pictures each contender's typical run.
func drawRequests(contenders []contender) []byte {
	var c chart
	for _, one := range contenders {
		run := one.typical()
		c.span = max(c.span, run.end.Sub(run.start))
	}
	bottom := top + len(contenders)*rowHeight
	c.printf(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" width="%[1]d" role="img">`, width, bottom+30)
	c.printf(`<title>Requests that are served and that fail while a node reboots, under each shutdown handler</title>%s`, style)
	c.printf(`<rect width="100%%" height="100%%" rx="8" fill="#fff"/>`)
	c.text(20, 30, "title", fmt.Sprintf("%d requests a second through a reboot, recorded in the lab with a real kubelet", 2*lab.RequestRate))
	for i, key := range []struct{ class, text string }{{"served", "served"}, {"failed", "failed"}, {"off", "the host is off"}} {
		c.rect(key.class, 20+80*i, 46, 14, 14)
		c.text(40+80*i, 58, "minor", key.text)
	}
	for at := time.Duration(0); at <= c.span; at += 5 * time.Second {
		c.printf(`<path class="grid" d="M%d %dV%d"/>`, c.x(at), top-8, bottom-4)
		c.text(c.x(at)-8, bottom+14, "minor", fmt.Sprintf("%.0f s", at.Seconds()))
	}
	for i, one := range contenders {
		c.row(top+i*rowHeight, one.name, one.typical())
	}
	c.printf("</svg>")
	return c.Bytes()
}

func (c *chart) row(y int, name string, run passage) {
	c.text(20, y+14, "name", name)
	c.text(20, y+32, "minor", fmt.Sprintf("%d failed", len(run.failures())))
	c.bar(y, barHeight, "served", -lead, run.end.Sub(run.start))
	failed := make([]int, (lead+run.end.Sub(run.start))/bucket+1)
	for _, request := range run.failures() {
		failed[min(max(0, int((lead+request.Sent.Sub(run.start))/bucket)), len(failed)-1)]++
	}
	for i, count := range failed {
		if height := min(barHeight, (count*barHeight+sentPerBucket-1)/sentPerBucket); height > 0 {
			from := time.Duration(i)*bucket - lead
			c.bar(y+barHeight-height, height, "failed", from, from+bucket)
		}
	}
	c.bar(y+barHeight+3, 4, "off", run.down.Sub(run.start), run.booted.Sub(run.start))
}

func (c *chart) bar(y, height int, class string, from, to time.Duration) {
	c.rect(class, c.x(from), y, c.x(to)-c.x(from), height)
}

func (c *chart) rect(class string, x, y, width, height int) {
	c.printf(`<rect class="%s" x="%d" y="%d" width="%d" height="%d"/>`, class, x, y, width, height)
}

func (c *chart) text(x, y int, class, text string) {
	c.printf(`<text class="%s" x="%d" y="%d">%s</text>`, class, x, y, html.EscapeString(text))
}

func (c *chart) x(at time.Duration) int { return left + int((right-left)*(lead+at)/(lead+c.span)) }

func (c *chart) printf(format string, args ...any) { fmt.Fprintf(c, format+"\n", args...) }
