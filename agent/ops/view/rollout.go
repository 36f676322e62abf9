package view

import (
	"fmt"
	"strconv"
	"strings"

	"bowout/agent/ops/fleet"
	"bowout/agent/text"
)

// Rollout shows the order in which nodes would reboot, and what would stall that.
func (p *Page) Rollout(r fleet.Rollout) {
	p.para(0, "This is a dry run, and nothing was changed.")
	if len(r.Order) > 0 {
		p.heading("Order, if every turn ends well")
	}
	going, digits := 0, len(strconv.Itoa(len(r.Order)))
	for i, round := range r.Order {
		if going += len(round.Nodes); !round.Opens.IsZero() {
			p.para(2, "When the window opens, at "+text.Clock(round.Opens)+":")
		}
		p.hangingIndent(plain, fmt.Sprintf("  %*d. ", digits, i+1), strings.Join(round.Nodes, ", "))
	}
	p.stalls("Stalled", bad, r.Stalled)
	p.stalls("Delayed at present", caution, r.Delayed)
	if len(r.Workloads) > 0 {
		p.heading("Would hold a drain up, or be lost in it")
	}
	for _, w := range r.Workloads {
		for _, f := range w.Findings {
			p.hangingIndent(caution, "  - ", w.Kind+" "+w.Namespace+"/"+w.Name+", on "+text.Few(f.Nodes)+". "+f.Text+".")
			p.hangingIndent(bold, "    Fix: ", f.Fix)
		}
	}
	p.newline()
	p.para(0, fmt.Sprintf("%d of %s would get a turn.", going, text.Count(going+len(r.Stalled), "node")))
	if len(r.Workloads) > 0 {
		p.para(0, "Look at "+text.Count(len(r.Workloads), "workload")+" first.")
	}
	if len(r.Parked) > 0 {
		p.para(0, "Not asked, since they are parked: "+text.Few(r.Parked))
	}
	if r.Unknown != "" {
		p.hangingIndent(caution, "What would hold a drain up is not all known: ", r.Unknown)
	}
}

// stalls has a line for each thing that is waited for, however many nodes do.
func (p *Page) stalls(heading string, s style, stalls []fleet.Stall) {
	var reasons []string
	waiters := map[string][]string{}
	for _, stall := range stalls {
		if waiters[stall.Waiting] == nil {
			reasons = append(reasons, stall.Waiting)
		}
		waiters[stall.Waiting] = append(waiters[stall.Waiting], stall.Node)
	}
	if len(reasons) > 0 {
		p.heading(heading)
	}
	for _, reason := range reasons {
		p.hangingIndent(s, "  - ", text.Few(waiters[reason])+": waiting for "+reason)
	}
}
