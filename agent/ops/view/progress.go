package view

import (
	"fmt"
	"io"
	"strings"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/model"
	"bowout/agent/report"
	"bowout/agent/text"
)

const (
	// shownPerTier keeps the live part within a small window.
	shownPerTier = 3
	// plainEvery spaces the summary lines where nothing can be redrawn.
	plainEvery = time.Second
)

// Display takes the notes and the status of one drain. It is not safe for concurrent use,
// and its methods wait for their output: the loop must use it through a Queue.
type Display struct {
	out io.Writer
	// width is nil unless out is a terminal.
	width func() int
	began time.Time

	live      []string
	drawn     int
	summary   string
	summaryAt time.Time
}

// NewDisplay returns a display. width gives the terminal's columns, and is nil for plain lines.
func NewDisplay(out io.Writer, width func() int, began time.Time) *Display {
	return &Display{out: out, width: width, began: began}
}

// Note prints what happened, unless the live part already shows it.
func (d *Display) Note(note pass.Note) {
	if d.prints(note) {
		d.draw(d.stamped(note.At, note.Text))
	}
}

// prints reports whether a note gets a line. Any goroutine may call it.
func (d *Display) prints(note pass.Note) bool {
	return d.width == nil || note.Pod == nil || note.Kind == pass.NoteUnconfirmed
}

// Status shows the pods left in each tier, and what blocks them.
func (d *Display) Status(status pass.Status) {
	if d.width != nil {
		d.live = liveLines(left(status), status.Waiting)
		d.draw("")
		return
	}
	if status.Phase != pass.PhaseDraining {
		return
	}
	summary, now := report.PodsLeft(status.Drain), time.Now()
	if summary != "" && summary != d.summary && now.Sub(d.summaryAt) >= plainEvery {
		d.summary, d.summaryAt = summary, now
		d.draw(d.stamped(now, summary))
	}
}

// Close takes the live part off the terminal.
func (d *Display) Close() {
	d.live = nil
	d.draw("")
}

func (d *Display) stamped(at time.Time, message string) string {
	return fmt.Sprintf("%6.1fs  %s\n", at.Sub(d.began).Seconds(), text.Clean(message))
}

// draw prints a lasting line above the live part, in one write so that nothing flickers.
func (d *Display) draw(line string) {
	var screen strings.Builder
	if d.drawn > 0 {
		fmt.Fprintf(&screen, "\r\x1b[%dA\x1b[J", d.drawn)
	}
	screen.WriteString(line)
	for _, message := range d.live {
		// A line that wrapped would throw the count of lines out.
		runes, room := []rune(text.Clean(message)), max(d.width()-1, 20)
		if len(runes) > room {
			runes = append(runes[:room-3], []rune("...")...)
		}
		screen.WriteString(string(runes) + "\n")
	}
	d.drawn = len(d.live)
	_, _ = io.WriteString(d.out, screen.String()) // a closed pipe must not stop the drain
}

// left sorts the pods that the drain still waits for into their tiers.
func left(status pass.Status) (tiers [model.TierCount][]pass.PodStatus) {
	if status.Phase != pass.PhaseDraining {
		return tiers
	}
	for _, pod := range status.Drain.Pods {
		if pod.Verdict != model.Leave && pod.Exited.IsZero() {
			tiers[pod.Tier] = append(tiers[pod.Tier], pod)
		}
	}
	return tiers
}

func liveLines(tiers [model.TierCount][]pass.PodStatus, waiting string) []string {
	var lines []string
	for tier, pods := range tiers {
		if len(pods) == 0 {
			continue
		}
		var blocked []pass.PodStatus
		stopping := 0
		for _, pod := range pods {
			if pod.Blocker != "" {
				blocked = append(blocked, pod)
			} else if !pod.Asked.IsZero() {
				stopping++
			}
		}
		lines = append(lines, fmt.Sprintf("%-13s %d left: %d stopping, %d blocked", model.Tier(tier), len(pods), stopping, len(blocked)))
		for _, pod := range blocked[:min(len(blocked), shownPerTier)] {
			lines = append(lines, "  "+pod.ID(), "    "+pod.Blocker)
		}
		if more := len(blocked) - shownPerTier; more > 0 {
			lines = append(lines, fmt.Sprintf("  and %d more", more))
		}
	}
	if waiting != "" {
		lines = append(lines, "waiting for "+waiting)
	}
	return lines
}
