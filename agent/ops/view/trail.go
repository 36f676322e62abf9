package view

import (
	"cmp"
	"fmt"

	"bowout/agent/engine/pass"
	"bowout/agent/model"
	"bowout/agent/report/history"
)

// Trail shows what the cluster knows of a node: the summaries of its drains, and its Events.
func (p *Page) Trail(t history.Trail) {
	p.summaryRow(bold, "Node", t.Node)
	p.summaryRow(bold, "Source", "the cluster's Events; the whole report stays on the host")
	for _, text := range t.Unreadable {
		p.summaryRow(bad, "Left out", text)
	}
	if len(t.Drains) == 0 {
		p.summaryRow(caution, "Drain", "no Event holds a summary of one")
	}
	for _, summary := range t.Drains {
		p.newline()
		p.summary(summary)
	}
	p.heading("Events")
	for _, event := range t.Events {
		s := plain
		if event.Warning {
			s = caution
		}
		p.hangingIndent(s, "  "+clock(event.Time)+"  ", event.Reason+": "+event.Message)
	}
}

func (p *Page) summaryRow(s style, label, text string) { p.hangingIndent(s, pad(label, 10), text) }

func (p *Page) summary(s history.Summary) {
	r := s.Report
	p.summaryRow(bold, "Cause", model.DescribeCauses(r.Causes))
	p.summaryRow(bold, "Started", clock(r.Started))
	if r.Outcome == "" {
		p.summaryRow(caution, "Outcome", "unknown: the drain is under way, or its end did not reach the cluster")
		return
	}
	// The pods that are listed are too few to count from.
	head, verdict := *r, good
	head.Pods = nil
	if s.Counts.Flawed > 0 || r.Outcome != pass.OutcomeDrained {
		verdict = caution
	}
	p.summaryRow(verdict, "Outcome", outcome(&head))
	p.summaryRow(bold, "Pods", s.Counts.String())
	if s.Counts.InPlace > 0 {
		p.summaryRow(bold, "In place", count(s.Counts.InPlace, "pod")+", with no budget asked")
	}
	if len(r.Pods) == 0 {
		return
	}
	end := cmp.Or(r.Ended, r.Started)
	bars := scale{end.Sub(r.Started).Seconds(), 20}
	p.heading(pad("PODS THAT DID NOT STOP WELL", podSize) + fmt.Sprintf(timelineRow, "ASKED", "GRACE", "EXITED") + bars.ruler(offset(r, end)))
	for _, pod := range r.Pods {
		p.timeline(r, pod, bars)
	}
	if more := s.Counts.Flawed - len(r.Pods); more > 0 {
		p.para(2, fmt.Sprintf("and %d more", more))
	}
}
