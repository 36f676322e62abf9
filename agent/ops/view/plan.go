package view

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"bowout/agent/engine/pass"
	"bowout/agent/model"
	"bowout/agent/sorting"
	"bowout/agent/text"
)

// Plan shows what a shutdown would do.
func (p *Page) Plan(f model.Forecast) {
	p.para(0, fmt.Sprintf("A shutdown of %s now would stop %s and leave %d. It would be held until they exit, or for %s at most.",
		f.Node, text.Count(f.Stops(), "pod"), len(f.Pods)-f.Stops(), span(f.ReleaseSeconds)))
	if f.Settings != "" {
		p.para(0, f.Settings)
	}
	if f.InPlace != "" {
		p.hangingIndent(plain, "In place: ", "all pods, since "+f.InPlace+". No budget is asked, and the same pods start again after the boot, but for those that say otherwise below.")
	}
	if f.NoAPIServer && f.InPlace != "" {
		p.hangingIndent(plain, "Note: ", "the first tier starts up to "+span(pass.GiveUpAfter.Seconds())+" later if the API server falls silent only at the signal.")
	}
	if f.Observed {
		p.hangingIndent(caution, "Warning: ", "this node is observed, not protected. With dry-run on, its agent does none of this.")
	} else if f.Unprotected {
		p.hangingIndent(bad, "Warning: ", "no agent reports this node as protected, so none of this can be counted on. Run bowout check on it.")
	}
	if f.WayUnknown {
		p.hangingIndent(plain, "Note: ", "bowout check on the node says whether it has a way to stop pods in place. "+
			"With none, those with no controller are left to systemd, and the others are evicted.")
	}
	p.forecast(f)
}

// forecast shows the tiers, the pods and the concerns.
func (p *Page) forecast(f model.Forecast) {
	var left []model.ForecastPod
	var byTier [model.TierCount][]model.ForecastPod
	for _, pod := range f.Pods {
		if pod.Verdict == model.Leave {
			left = append(left, pod)
		} else {
			byTier[pod.Tier] = append(byTier[pod.Tier], pod)
		}
	}
	if f.KubeletShutdown {
		p.hangingIndent(caution, "Warning: ", "the kubelet's own graceful shutdown is on, so this order cannot be promised.")
	}
	p.timeBars(f)
	for tier, pods := range byTier {
		p.podGroups(model.Tier(tier).String(), pods)
	}
	p.podGroups("Left alone", left)
	p.concerns("Blockers", f, func(c model.Concern) bool { return c.Blocks })
	p.concerns("Cut short", f, func(c model.Concern) bool { return c.Kind == model.GraceCut })
	p.concerns("Lost", f, model.Concern.AboutLoss)
	p.concerns("Failed requests", f, model.Concern.AboutRequests)
	p.concerns("Annotations not followed", f, model.Concern.AboutAnnotations)
	switch {
	case f.NoHandover != "":
		p.newline()
		p.hangingIndent(caution, "A handover cannot work: ", f.NoHandover)
	case f.HandoverSeconds > 0:
		p.newline()
		p.hangingIndent(plain, "Handover: ", "pods that need it go on serving for up to "+span(f.HandoverSeconds)+" after their eviction.")
	}
	if f.JobsUnknown != "" {
		p.newline()
		p.hangingIndent(caution, "Jobs that would fail are not known: ", f.JobsUnknown)
	}
	if f.ServicesUnknown != "" {
		p.newline()
		p.hangingIndent(caution, "Failed requests are not all known: ", f.ServicesUnknown)
	}
	if f.BudgetsUnknown != "" {
		p.newline()
		p.hangingIndent(caution, "Blockers are not known: ", f.BudgetsUnknown)
	}
}

func (p *Page) timeBars(f model.Forecast) {
	if len(f.Tiers) == 0 || f.WindowSeconds == 0 {
		return
	}
	const row = "%-14s%5v%8s%8s  "
	bars := scale{f.WindowSeconds, 42}
	p.newline()
	p.put(bold, fmt.Sprintf(row, "TIER", "PODS", "FROM", "UNTIL")+bars.ruler(span(f.WindowSeconds)))
	p.newline()
	for _, t := range f.Tiers {
		start := min(bars.cell(t.StartSeconds), bars.cells-1)
		end := max(bars.cell(t.EndSeconds), start+1)
		graceEnd := min(max(bars.cell(t.StartSeconds+t.GraceSeconds), start+1), end)
		p.put(plain, fmt.Sprintf(row, t.Tier, t.Pods, span(t.StartSeconds), span(t.EndSeconds))+spaces(start))
		p.put(accent, strings.Repeat("=", graceEnd-start)+strings.Repeat(".", end-graceEnd))
		p.newline()
	}
	p.para(0, "= longest grace, . time to spare. A tier starts sooner if pods exit sooner.")
}

// podGroups says once what many pods share, so that a full node fits two screens.
func (p *Page) podGroups(title string, pods []model.ForecastPod) {
	if len(pods) == 0 {
		return
	}
	p.heading(title)
	var verdicts []string
	members := map[string][]string{}
	// Those that wait for others of their tier come last.
	sorting.By(pods, func(a, b model.ForecastPod) int { return cmp.Compare(a.After, b.After) })
	for _, pod := range pods {
		key := verdictText(pod)
		if pod.After != "" {
			key = "after " + pod.After + ", " + key
		}
		if members[key] == nil {
			verdicts = append(verdicts, key)
		}
		members[key] = append(members[key], pod.Namespace+"/"+pod.Name)
	}
	for _, key := range verdicts {
		p.para(2, key)
		p.names(members[key])
	}
}

func verdictText(pod model.ForecastPod) string {
	switch pod.Verdict {
	case model.Evict:
		if pod.Method == model.InPlace {
			return fmt.Sprintf("stop in place with %s of grace: %s", span(pod.GraceSeconds), pod.Reason)
		}
		return fmt.Sprintf("evict with %s of grace: %s", span(pod.GraceSeconds), pod.Reason)
	case model.Hold:
		return "leave to finish: " + pod.Reason
	case model.Wait:
		return "wait: " + pod.Reason
	default:
		return pod.Reason
	}
}

// names lists pods, which are in order, under their namespaces.
func (p *Page) names(ids []string) {
	for len(ids) > 0 {
		namespace, _, _ := strings.Cut(ids[0], "/")
		var names []string
		for ; len(ids) > 0 && strings.HasPrefix(ids[0], namespace+"/"); ids = ids[1:] {
			names = append(names, strings.TrimPrefix(ids[0], namespace+"/"))
		}
		p.hangingIndent(plain, "    "+namespace+": ", strings.Join(names, " "))
	}
}

func (p *Page) concerns(title string, f model.Forecast, wanted func(model.Concern) bool) {
	if !slices.ContainsFunc(f.Concerns, wanted) {
		return
	}
	p.heading(title)
	for _, c := range f.Concerns {
		if !wanted(c) {
			continue
		}
		text := c.Summary() + "."
		switch {
		case c.Blocks && f.WindowSeconds == 0:
			text += " With no deadline, the drain waits for them."
		case c.Blocks && c.OverrideSeconds == nil:
			text += " Those still held at the deadline get no graceful stop."
		case c.Blocks:
			text += " Those still held at " + span(*c.OverrideSeconds) + " are stopped regardless."
		}
		p.hangingIndent(caution, "  - ", text)
		if c.Fix != "" {
			p.hangingIndent(plain, "    Fix: ", c.Fix)
		}
	}
}
