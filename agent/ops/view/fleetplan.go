package view

import (
	"fmt"
	"strings"

	"bowout/agent/engine/forecast"
	"bowout/agent/text"
)

// FleetPlan shows the workloads that shutdowns would harm or be held up by, each with its fixes.
func (p *Page) FleetPlan(f forecast.FleetPlan) {
	p.para(0, fmt.Sprintf("Planned a shutdown of %s, one at a time, with %s.", text.Count(f.Nodes, "node"), text.Count(f.Pods, "pod")))
	for _, group := range f.Settings {
		if len(f.Settings) == 1 {
			p.para(0, group.Origin)
		} else {
			p.hangingIndent(plain, "  - ", text.Few(group.Nodes)+": "+group.Origin)
		}
	}
	if len(f.Observed) > 0 {
		p.hangingIndent(caution, "Observed, not protected: ", text.Few(f.Observed)+". With dry-run on, no agent does any of this.")
	}
	if len(f.Unprotected) > 0 {
		p.hangingIndent(bad, "Not protected: ", text.Few(f.Unprotected)+". bowout status --all says why.")
	}
	p.findings(f.Workloads)

	p.newline()
	var counts []string
	for _, harm := range forecast.Harms() {
		if n := f.Count(harm); n > 0 {
			counts = append(counts, fmt.Sprintf("%d %s", n, harm))
		}
	}
	switch {
	case len(counts) > 0:
		p.para(0, text.Count(len(f.Workloads), "workload")+" with findings: "+strings.Join(counts, ", ")+".")
	case f.Unknown(forecast.Harms()...) == "":
		p.para(0, "No workload would block a drain, lose data, drop requests or need more time.")
	default:
		p.para(0, "No findings in what could be read.")
	}
	if f.ServicesUnknown != "" {
		p.hangingIndent(caution, "Failed requests are not all known: ", f.ServicesUnknown)
	}
	if f.JobsUnknown != "" {
		p.hangingIndent(caution, "Jobs that would fail are not known: ", f.JobsUnknown)
	}
	if f.BudgetsUnknown != "" {
		p.hangingIndent(caution, "Blockers are not known: ", f.BudgetsUnknown)
	}
}

func (p *Page) findings(workloads []forecast.Workload) {
	const workloadSize, harmSize, counts = 46, 19, "%7v%7v"
	if len(workloads) == 0 {
		return
	}
	p.heading(pad("WORKLOAD", workloadSize) + pad("FINDING", harmSize) + fmt.Sprintf(counts, "PODS", "NODES"))
	for _, w := range workloads {
		for _, f := range w.Findings {
			p.cell(w.Kind+" "+w.Namespace+"/"+w.Name, workloadSize)
			p.put(caution, pad(string(f.Harm), harmSize))
			p.put(plain, fmt.Sprintf(counts, len(f.Pods), len(f.Nodes)))
			p.newline()
			text := f.Text
			if f.Harm == forecast.NeedsMoreTime {
				text += ": they ask for " + span(f.OwnGraceSeconds) + " and get as little as " + span(f.GraceSeconds)
			}
			p.para(2, text+".")
			p.hangingIndent(bold, "  Fix: ", f.Fix)
		}
	}
}
