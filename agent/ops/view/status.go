package view

import (
	"fmt"
	"strings"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/ops/fleet"
	"bowout/agent/text"
)

// Status shows one node in full.
func (p *Page) Status(n fleet.Node, now time.Time) {
	const labelSize = 12
	row := func(label string, s style, word string, since time.Time, why string) {
		p.put(bold, pad(label, labelSize))
		p.put(s, word)
		if !since.IsZero() {
			p.put(plain, fmt.Sprintf(" since %s (%s)", text.Clock(since), age(now.Sub(since))))
		}
		p.newline()
		if why != "" {
			p.para(labelSize, why)
		}
	}
	ready := " (Ready)"
	if !n.Ready {
		ready = " (not Ready)"
	}
	row("Node", plain, n.Name+ready, time.Time{}, "")
	row("Protection", protectionStyle(n), string(n.Protection), n.ProtectionSince, n.ProtectionWhy)
	if !n.Heartbeat.IsZero() {
		p.hangingIndent(bold, pad("Heartbeat", labelSize), age(now.Sub(n.Heartbeat))+" ago")
	}
	row("State", stateStyle(n), string(n.State), n.StateSince, n.StateWhy)
	if !n.Deadline.IsZero() {
		left := "passed"
		if n.Deadline.After(now) {
			left = "in " + span(n.Deadline.Sub(now).Seconds())
		}
		p.hangingIndent(bold, pad("Deadline", labelSize), text.Clock(n.Deadline)+" ("+left+")")
	}
	if len(n.Marks) > 0 {
		p.hangingIndent(bold, pad("Marks", labelSize), strings.Join(n.Marks, ", "))
	}
	if need := n.Reboot; need != nil {
		row("Reboot", needStyle(need), needWord(need), need.Since, sentence(need.Progress()))
		if need.Halt != "" {
			p.para(labelSize, haltAdvice(n.Name))
		}
	}
	if n.Paused {
		p.hangingIndent(bold, pad("Paused", labelSize), "It does not reboot until bowout reboot --resume "+n.Name)
	}
	if n.FleetPaused {
		p.hangingIndent(bold, pad("Paused", labelSize), fleetPausedText)
	}
}

// Fleet shows a line for each node, and the reasons for any that is not protected and in service.
func (p *Page) Fleet(nodes []fleet.Node, now time.Time) {
	const longestName, wordSize, ageSize = 44, 12, 6
	nameSize := len("NODE  ")
	for _, n := range nodes {
		nameSize = min(max(nameSize, columns(n.Name)+2), longestName)
	}
	p.put(bold, pad("NODE", nameSize)+pad("PROTECTION", wordSize)+pad("FOR", ageSize)+pad("STATE", wordSize)+"FOR")
	p.newline()
	since := func(t time.Time) string {
		if t.IsZero() {
			return "-"
		}
		return age(now.Sub(t))
	}
	protected, observed, out := 0, 0, 0
	for _, n := range nodes {
		p.cell(n.Name, nameSize)
		p.put(protectionStyle(n), pad(string(n.Protection), wordSize))
		p.put(plain, pad(since(n.ProtectionSince), ageSize))
		p.put(stateStyle(n), pad(string(n.State), wordSize))
		p.put(plain, since(n.StateSince))
		p.newline()
		switch n.Protection {
		case fleet.Protected:
			protected++
		case fleet.Observed:
			observed++
		case fleet.Unprotected, fleet.Stale:
			p.para(2, n.ProtectionWhy)
		case fleet.NoAgent:
		}
		if n.StateWhy != "" {
			p.para(2, n.StateWhy)
		}
		p.rebootLines(n, now)
		if n.State != pass.PhaseInService && n.State != pass.PhaseQueued {
			out++
		}
	}
	p.differences(nodes)
	p.newline()
	p.para(0, fmt.Sprintf("%d of %s protected, %d out of service.", protected, text.Count(len(nodes), "node"), out))
	if observed > 0 {
		p.para(0, text.Count(observed, "node")+" observed, not protected: dry-run is on.")
	}
	p.rebootSummary(nodes)
}

func protectionStyle(n fleet.Node) style {
	if n.Protection == fleet.Protected {
		return good
	}
	if n.Protection == fleet.Observed {
		return caution
	}
	return bad
}

func stateStyle(n fleet.Node) style {
	if n.State == pass.PhaseInService {
		return plain
	}
	return caution
}

// age is in its largest unit that gives two or more.
func age(d time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case d >= 2*day:
		return fmt.Sprintf("%dd", d/day)
	case d >= 2*time.Hour:
		return fmt.Sprintf("%dh", d/time.Hour)
	case d >= 2*time.Minute:
		return fmt.Sprintf("%dm", d/time.Minute)
	}
	return fmt.Sprintf("%ds", max(d, 0)/time.Second)
}
