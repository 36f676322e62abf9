package view

import (
	"fmt"
	"strings"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/model"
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
	p.drainers(labelSize, n)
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
		p.undoneTurns(labelSize, need)
		if need.Halt != "" {
			p.para(labelSize, haltAdvice(n.Name))
		}
	}
	if n.Pause != nil {
		p.stop(bold, pad("Paused", labelSize), "Its reboots are paused", *n.Pause, "bowout reboot --resume "+n.Name)
	}
	if n.FleetPause != nil {
		p.fleetPause(bold, pad("Paused", labelSize), *n.FleetPause)
	}
	if n.Parked != nil {
		p.stop(bold, pad("Parked", labelSize), "It is parked", *n.Parked, "bowout unpark "+n.Name)
	}
}

// drainers says who ran each bowout drain of the node, when and why.
func (p *Page) drainers(indent int, n fleet.Node) {
	for _, c := range n.Causes {
		if c.By != "" || c.Reason != "" {
			p.para(indent, "Begun"+model.PauseTerms{Reason: c.Reason, By: c.By, Since: c.Since}.String())
		}
	}
}

// Fleet shows a line for each node, and the reasons for any that is not protected and in service.
func (p *Page) Fleet(o fleet.Overview, now time.Time) {
	if len(o.Shown) > 0 || len(o.Selected) == 0 {
		p.nodeRows(o.Shown, now)
	} else {
		p.para(0, "No node needs attention.")
	}
	protected, observed, out := 0, 0, 0
	for _, n := range o.Selected {
		if n.Protection == fleet.Protected {
			protected++
		}
		if n.Protection == fleet.Observed {
			observed++
		}
		if n.State != pass.PhaseInService && n.State != pass.PhaseQueued {
			out++
		}
	}
	p.differences(o.Selected)
	p.newline()
	p.para(0, fmt.Sprintf("%d of %s protected, %d out of service.", protected, text.Count(len(o.Selected), "node"), out))
	if observed > 0 {
		p.para(0, text.Count(observed, "node")+" observed, not protected: dry-run is on.")
	}
	p.rebootSummary(o)
}

func (p *Page) nodeRows(nodes []fleet.Node, now time.Time) {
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
	for _, n := range nodes {
		p.cell(n.Name, nameSize)
		p.put(protectionStyle(n), pad(string(n.Protection), wordSize))
		p.put(plain, pad(since(n.ProtectionSince), ageSize))
		p.put(stateStyle(n), pad(string(n.State), wordSize))
		p.put(plain, since(n.StateSince))
		p.newline()
		if n.Protection == fleet.Unprotected || n.Protection == fleet.Stale {
			p.para(2, n.ProtectionWhy)
		}
		if !n.Ready {
			p.para(2, "It is not Ready")
		}
		if n.StateWhy != "" {
			p.para(2, n.StateWhy)
		}
		p.drainers(2, n)
		p.rebootLines(n, now)
	}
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
