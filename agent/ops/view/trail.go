package view

import (
	"cmp"
	"fmt"

	"bowout/agent/engine/pass"
	"bowout/agent/model"
	"bowout/agent/report/history"
	"bowout/agent/text"
)

// Trail shows what the cluster knows of a node: the summaries of its drains, and its Events.
func (p *Page) Trail(t history.Trail) {
	p.reportRow(bold, "Node", t.Node)
	p.reportRow(bold, "Source", "the cluster's Events; the whole report stays on the host")
	for _, message := range t.Unreadable {
		p.reportRow(bad, "Left out", message)
	}
	if len(t.Drains) == 0 {
		p.reportRow(caution, "Drain", "no Event holds a summary of one")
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
		p.hangingIndent(s, "  "+text.Clock(event.Time)+"  ", event.Reason+": "+event.Message)
	}
}

func (p *Page) summary(s history.Summary) {
	r := s.Report
	p.reportRow(bold, "Cause", model.DescribeCauses(r.Causes))
	p.reportRow(bold, "Started", text.Clock(r.Started))
	if r.Outcome == "" {
		p.reportRow(caution, "Outcome", "unknown: the drain is under way, or its end did not reach the cluster")
		return
	}
	// The pods that are listed are too few to count from.
	head, verdict := *r, good
	head.Pods = nil
	if s.Counts.Flawed > 0 || r.Outcome != pass.OutcomeDrained {
		verdict = caution
	}
	p.reportRow(verdict, "Outcome", outcome(&head))
	p.reportRow(bold, "Pods", s.Counts.String())
	if s.Counts.InPlace > 0 {
		p.reportRow(bold, "In place", text.Count(s.Counts.InPlace, "pod")+", with no budget asked")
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
