package view

import (
	"cmp"
	"fmt"
	"maps"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"bowout/agent/model"
	"bowout/agent/ops/fleet"
	"bowout/agent/sorting"
	"bowout/agent/text"
	"bowout/agent/when"
)

// stop tells of a pause or a parking. The command that ends it begins a line, so that it can be copied.
func (p *Page) stop(s style, lead, what string, terms model.PauseTerms, command string) {
	p.hangingIndent(s, lead, what+terms.String())
	p.para(columns(lead), "To end that: "+command)
}

func (p *Page) fleetPause(s style, lead string, terms model.PauseTerms) {
	p.stop(s, lead, "The fleet is paused", terms, "bowout reboot --resume")
}

// lastingPause returns the fleet's pause that ends last, if any Node has one.
func lastingPause(nodes []fleet.Node) (last *model.PauseTerms) {
	for _, n := range nodes {
		if pause := n.FleetPause; pause != nil && (last == nil || !when.Soonest(last.Until, pause.Until).Equal(pause.Until)) {
			last = pause
		}
	}
	return last
}

func haltAdvice(node string) string {
	return "No other node begins a turn until this one ends. Mend the node, and if the halt stays run: bowout reboot --release " + node
}

func needStyle(need *fleet.Need) style {
	if need.Halt != "" {
		return bad
	}
	return caution
}

// needWord says why a node is to reboot.
func needWord(need *fleet.Need) string {
	word := "needed (" + need.Need + ")"
	switch need.Need {
	case "":
		word = "claimed"
	case string(fleet.Requested):
		word = need.Need
	}
	if need.Now {
		word += " with --now"
	}
	return word
}

func sentence(text string) string {
	first, size := utf8.DecodeRuneInString(text)
	return string(unicode.ToUpper(first)) + text[size:]
}

// rebootLines go under a node's row.
func (p *Page) rebootLines(n fleet.Node, now time.Time) {
	if need := n.Reboot; need != nil {
		text := needWord(need)
		if !need.Since.IsZero() {
			text += " for " + age(now.Sub(need.Since))
		}
		if need.Step == fleet.Requested {
			text += "; waiting for " + need.Waiting
		} else {
			text += "; " + need.Progress()
		}
		p.hangingIndent(needStyle(need), "  Reboot ", text)
		p.undoneTurns(2, need)
	}
	if n.Pause != nil {
		p.para(2, "Its reboots are paused"+n.Pause.String())
	}
	if n.Parked != nil {
		p.para(2, "It is parked"+n.Parked.String())
	}
}

// undoneTurns leaves out why, while the node itself gives that as what it waits for.
func (p *Page) undoneTurns(indent int, need *fleet.Need) {
	if need.Tries == 0 {
		return
	}
	line := "Its turn has been undone " + text.Count(need.Tries, "time")
	if !strings.Contains(need.Waiting, need.Undone) {
		line += ", last since " + need.Undone
	}
	p.para(indent, line)
}

// rebootSummary comes last, so that a halt is what stays on the screen.
func (p *Page) rebootSummary(o fleet.Overview) {
	var needing int
	for _, n := range o.Selected {
		if n.Reboot.IsDue() {
			needing++
		}
	}
	var inTurn []string
	for _, n := range o.All {
		if n.Reboot != nil && n.Reboot.HasTurn {
			inTurn = append(inTurn, n.Name)
		}
	}
	if needing > 0 {
		p.para(0, fmt.Sprintf("%s to reboot. In turn now: %s.", text.Count(needing, "node"), cmp.Or(text.Few(inTurn), "none")))
	}
	if pause := lastingPause(o.All); pause != nil {
		p.fleetPause(caution, "PAUSED ", *pause)
	}
	for _, n := range o.All {
		if n.Reboot != nil && n.Reboot.Halt != "" {
			p.hangingIndent(bad, "HALTED ", "at "+n.Name+": "+n.Reboot.Halt+". "+haltAdvice(n.Name))
		}
	}
}

// differences has a line for each unusual value, however many nodes have it.
func (p *Page) differences(nodes []fleet.Node) {
	holders := map[model.Difference][]string{}
	for _, n := range nodes {
		for _, d := range n.Differences {
			holders[d] = append(holders[d], n.Name)
		}
	}
	if len(holders) > 0 {
		p.heading("Settings that differ")
	}
	for _, d := range sorting.Collect(maps.Keys(holders), func(a, b model.Difference) int {
		return cmp.Or(cmp.Compare(a.Setting, b.Setting), cmp.Compare(a.Value, b.Value))
	}) {
		p.hangingIndent(plain, "  - ", fmt.Sprintf("%s is %s on %s; usually %s", d.Setting, shortValue(d.Value), text.Few(holders[d]), shortValue(d.Usual)))
	}
}

func shortValue(value string) string {
	const longest = 120
	if runes := []rune(value); len(runes) > longest {
		return string(runes[:longest]) + "..."
	}
	return cmp.Or(value, "not set")
}
