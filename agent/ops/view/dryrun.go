package view

import (
	"cmp"
	"fmt"

	"bowout/agent/model"
	"bowout/agent/report/history"
)

// dryRun shows the report of a drain that was only forecast.
func (p *Page) dryRun(r *history.Report) {
	const labelSize = 10
	row := func(s style, label, text string) { p.hangingIndent(s, pad(label, labelSize), text) }
	f := *r.DryRun
	row(caution, "DRY RUN", "Nothing below was done: the node was observed, not protected.")
	row(bold, "Node", cmp.Or(r.Node, "this host; the API server never confirmed its name"))
	row(bold, "Cause", model.DescribeCauses(r.Causes))
	if f.WindowSeconds > 0 {
		row(bold, "Seen", clock(r.Started)+", "+span(f.WindowSeconds)+" before the deadline")
	} else {
		row(bold, "Seen", clock(r.Started)+", with no deadline")
	}
	if f.PodsUnknown != "" {
		row(bad, "Pods", "not known: "+f.PodsUnknown)
		return
	}
	row(bold, "Pods", fmt.Sprintf("%d would have been stopped, and %d left", f.Stops(), len(f.Pods)-f.Stops()))
	if f.InPlace != "" {
		row(bold, "In place", "all pods, with no budget asked, since "+f.InPlace)
	}
	if f.NoAPIServer {
		row(caution, "Note", "the API server could not be used, so these are the pods as last seen")
	}
	p.forecast(f)
}
