package view

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/model"
	"bowout/agent/report/history"
	"bowout/agent/text"
)

const (
	podSize     = 38
	timelineRow = "%7s%6s%7s  "
	cameLate    = "it came after the drain had finished"
	// endedBySIGTERM is the exit code of a process that leaves the signal to its default action.
	endedBySIGTERM = 143
)

// Report shows a drain pod by pod, as a timeline.
func (p *Page) Report(r *history.Report) {
	if r.DryRun != nil {
		p.dryRun(r)
		return
	}
	p.reportHead(r)
	end := cmp.Or(r.Ended, r.Started)
	for _, pod := range r.Pods {
		end = slices.MaxFunc([]time.Time{end, pod.Asked, pod.Exited}, time.Time.Compare)
	}
	bars := scale{end.Sub(r.Started).Seconds(), 20}
	if len(r.Pods) > r.Count(history.Left) {
		p.newline()
		p.put(bold, pad("POD", podSize)+fmt.Sprintf(timelineRow, "ASKED", "GRACE", "EXITED")+bars.ruler(offset(r, end)))
		p.newline()
	}
	tier := model.TierCount
	var left []history.Pod
	for _, pod := range r.Pods {
		if pod.Result == history.Left {
			left = append(left, pod)
			continue
		}
		if pod.Tier != tier {
			tier = pod.Tier
			p.put(bold, tier.String())
			p.newline()
		}
		p.timeline(r, pod, bars)
	}
	if len(left) > 0 {
		p.heading("Left alone")
	}
	for _, pod := range left {
		p.para(2, pod.ID()+": "+pod.Reason)
		if pod.Override != "" {
			p.hangingIndent(caution, "    overridden: ", pod.Override)
		}
		if pod.Late {
			p.hangingIndent(caution, "    late: ", cameLate)
		}
	}
	p.hooks(r)
	if len(r.Missing) > 0 {
		p.heading("Not back after the restore")
	}
	for _, text := range r.Missing {
		p.hangingIndent(caution, "  - ", text)
	}
}

func (p *Page) reportRow(s style, label, value string) { p.hangingIndent(s, pad(label, 10), value) }

func (p *Page) nodeAndCause(r *history.Report) {
	p.reportRow(bold, "Node", cmp.Or(r.Node, "this host; the API server never confirmed its name"))
	p.reportRow(bold, "Cause", model.DescribeCauses(r.Causes))
}

func (p *Page) reportHead(r *history.Report) {
	p.nodeAndCause(r)
	started := text.Clock(r.Started)
	if !r.Deadline.IsZero() {
		started += ", " + span(r.Deadline.Sub(r.Started).Seconds()) + " before the deadline"
	}
	if r.Resumed {
		started += "; resumed after the agent was restarted"
	}
	p.reportRow(bold, "Started", started)
	p.reportRow(outcomeStyle(r), "Outcome", outcome(r))
	p.reportRow(bold, "Pods", podCounts(r))
	if n := r.StoppedInPlace(); n > 0 {
		message := text.Count(n, "pod")
		if r.InPlace != "" {
			message += ", with no budget asked, since " + r.InPlace
		}
		p.reportRow(bold, "In place", message)
	}
	for _, volume := range r.Volumes {
		p.reportRow(bad, "Volume", volume+" was not seen to be unmounted")
	}
	if longest := r.LongestHandover(); longest > 0 {
		message, s := fmt.Sprintf("%.1fs at the longest", longest), bold
		if n := r.Handovers(pass.HandoverLimit); n > 0 {
			message, s = message+"; "+text.Count(n, "pod")+" ran out of time", caution
		}
		if n := r.Handovers(pass.HandoverCut); n > 0 {
			message, s = message+"; cut short for "+text.Count(n, "pod"), caution
		}
		p.reportRow(s, "Handover", message)
	}
	if failed := r.FailedHooks(); failed > 0 {
		p.reportRow(caution, "Hooks", fmt.Sprintf("%d of %d did not succeed", failed, len(r.Hooks)))
	}
	if !r.Released.IsZero() {
		p.reportRow(bold, "Released", "after "+offset(r, r.Released))
	}
	if !r.Restored.IsZero() {
		p.reportRow(bold, "Restored", text.Clock(r.Restored)+", after "+offset(r, r.Restored))
	}
}

func outcome(r *history.Report) string {
	after := " after " + offset(r, r.Ended)
	switch r.Outcome {
	case "":
		return "not finished: it is under way, or the agent or the host died during it"
	case pass.OutcomeDeadline:
		return "ran out of time" + after
	case pass.OutcomeUnreachable:
		return "gave up on an API server that could not be used," + after
	case pass.OutcomeUnconfirmed:
		if len(r.Volumes) > 0 && r.Count(history.Unconfirmed) == 0 {
			return "stopped waiting for volumes" + after
		}
		return "stopped waiting for pods that were not seen to exit," + after
	}
	if n := r.Killed(); n > 0 {
		after += ", but with " + text.Count(n, "pod") + " killed"
	}
	return string(r.Outcome) + after
}

func outcomeStyle(r *history.Report) style {
	if r.Outcome == pass.OutcomeDrained && r.Killed()+r.Count(history.Unconfirmed) == 0 {
		return good
	}
	return caution
}

func podCounts(r *history.Report) string {
	counts := history.Summarize(r).Counts
	line := counts.Ends()
	if counts.Overridden > 0 {
		line += "; " + text.Count(counts.Overridden, "override")
	}
	if late := r.CountFunc(func(pod history.Pod) bool { return pod.Late }); late > 0 {
		line += fmt.Sprintf("; %d came late", late)
	}
	return line
}

func (p *Page) timeline(r *history.Report, pod history.Pod, bars scale) {
	grace := "-"
	if !pod.Asked.IsZero() {
		grace = fmt.Sprintf("%ds", pod.GraceSeconds)
	}
	p.cell("  "+pod.ID(), podSize)
	p.put(plain, fmt.Sprintf(timelineRow, offset(r, pod.Asked), grace, offset(r, pod.Exited)))
	if !pod.Asked.IsZero() {
		start, end, mark, s := min(bars.cell(pod.Asked.Sub(r.Started).Seconds()), bars.cells-1), bars.cells, "?", caution
		if !pod.Exited.IsZero() {
			end, mark, s = bars.cell(pod.Exited.Sub(r.Started).Seconds()), "=", accent
		}
		p.put(s, spaces(start)+strings.Repeat(mark, max(end-start, 1)))
	}
	p.newline()

	p.method(pod)
	p.handover(pod)
	if pod.Late {
		p.hangingIndent(caution, "    late: ", cameLate)
	}
	switch {
	case pod.Override != "" && pod.Budget != "" && !strings.Contains(pod.Override, pod.Budget):
		p.hangingIndent(caution, "    overridden: ", "budget "+pod.Budget+": "+pod.Override)
	case pod.Override != "":
		p.hangingIndent(caution, "    overridden: ", pod.Override)
	case pod.Budget != "" && !pod.Asked.IsZero():
		p.hangingIndent(plain, "    waited for: ", "budget "+pod.Budget)
	}
	switch {
	case pod.Killed:
		p.hangingIndent(bad, "    killed: ", killed(pod))
	case pod.Method != model.InPlace && pod.ExitCode != nil && *pod.ExitCode != 0 && *pod.ExitCode != endedBySIGTERM:
		p.hangingIndent(caution, "    exited: ", fmt.Sprintf("with code %d", *pod.ExitCode))
	case pod.Result == history.Unconfirmed && pod.Method == model.InPlace && pod.Blocker != "":
		p.hangingIndent(bad, "    unconfirmed: ", pod.Blocker)
	case pod.Result == history.Unconfirmed:
		p.hangingIndent(bad, "    unconfirmed: ", "its exit was not seen before the drain ended")
	case pod.Result == history.NotAsked:
		p.hangingIndent(bad, "    not asked: ", cmp.Or(pod.Blocker, "its turn had not come"))
	case pod.Result == history.Exited && pod.Exited.IsZero():
		p.hangingIndent(plain, "    exited: ", "while the agent was being restarted")
	}
}

// method says how a pod was stopped, unless that was the usual way, by eviction.
func (p *Page) method(pod history.Pod) {
	if pod.Method == "" || pod.Method == model.Eviction && pod.Hook == "" {
		return
	}
	text, s := "by "+string(pod.Method), plain
	if pod.Method == model.InPlace {
		text = "in place"
	}
	if pod.Hook != "" {
		text += "; preStop hook " + strings.ReplaceAll(string(pod.Hook), "-", " ")
		if pod.Hook != pass.HookRan {
			s = caution
		}
	}
	if pod.HookDetail != "" {
		text += " (" + pod.HookDetail + ")"
	}
	if pod.ExitCode != nil {
		text += fmt.Sprintf("; exit code %d", *pod.ExitCode)
	}
	p.hangingIndent(s, "    stopped: ", text)
}

func (p *Page) handover(pod history.Pod) {
	const label = "    handover: "
	served := fmt.Sprintf("%.1fs, until ", pod.HandoverSeconds)
	switch pod.HandoverEnd {
	case "":
	case pass.HandoverReplaced:
		p.hangingIndent(plain, label, served+"its Services had a ready endpoint elsewhere")
	case pass.HandoverRouted:
		p.hangingIndent(plain, label, served+"it had left the routes; no replacement could start")
	case pass.HandoverLimit:
		p.hangingIndent(caution, label, served+"the limit, so requests may have failed")
	case pass.HandoverCut:
		p.hangingIndent(caution, label, served+"it was cut short, so requests may have failed")
	default: // a newer bowout wrote the report
		p.hangingIndent(plain, label, served+string(pod.HandoverEnd))
	}
}

func killed(pod history.Pod) string {
	text := fmt.Sprintf("still running after %ds of grace; it asks for %ds. ", pod.GraceSeconds, pod.OwnGraceSeconds)
	if pod.GraceSeconds < pod.OwnGraceSeconds {
		return text + "The drain had no more time for it: see bowout plan."
	}
	return text + "Have it exit on SIGTERM, or raise its terminationGracePeriodSeconds."
}

// offset is a time counted from the drain's start.
func offset(r *history.Report, t time.Time) string {
	switch d := t.Sub(r.Started); {
	case t.IsZero():
		return "-"
	case d < -time.Second:
		return "before"
	case d < 1000*time.Second:
		return fmt.Sprintf("%.1fs", max(d, 0).Seconds())
	default:
		return age(d)
	}
}

// Reports shows a line for each saved report. One that is nil could not be read.
func (p *Page) Reports(reports []*history.Report) {
	const row = "%3v  %-25s%-13s%5v  "
	p.put(bold, fmt.Sprintf(row, "N", "STARTED", "OUTCOME", "PODS")+"CAUSE")
	p.newline()
	for i, r := range reports {
		if r == nil {
			p.hangingIndent(bad, fmt.Sprintf(row, i+1, "-", "unreadable", "-"), "-")
			continue
		}
		lead := fmt.Sprintf(row, i+1, text.Clock(r.Started), cmp.Or(r.Outcome, "not finished"), len(r.Pods)-r.Count(history.Left))
		p.hangingIndent(plain, lead, model.DescribeCauses(r.Causes))
	}
}

// hooks shows what became of each of the host's hooks.
func (p *Page) hooks(r *history.Report) {
	if len(r.Hooks) > 0 {
		p.heading("Hooks")
	}
	for _, hook := range r.Hooks {
		s, text := bad, cmp.Or(hook.Detail, string(hook.Result))
		switch hook.Result {
		case "":
			s, text = caution, "not seen to end"
		case pass.HookRan:
			s, text = plain, "succeeded"
		default:
		}
		if !hook.Started.IsZero() {
			times := "at " + offset(r, hook.Started)
			if hook.Started.Before(r.Started) {
				times = "in the drain that led to this one"
			}
			if !hook.Ended.IsZero() {
				times += fmt.Sprintf(", for %.1fs", hook.Ended.Sub(hook.Started).Seconds())
			}
			text = times + ": " + text
		}
		p.hangingIndent(s, "  - ", string(hook.Point)+"/"+hook.Name+" "+text)
	}
}

// dryRun shows the report of a drain that was only forecast.
func (p *Page) dryRun(r *history.Report) {
	f := *r.DryRun
	p.reportRow(caution, "DRY RUN", "Nothing below was done: the node was observed, not protected.")
	p.nodeAndCause(r)
	if f.WindowSeconds > 0 {
		p.reportRow(bold, "Seen", text.Clock(r.Started)+", "+span(f.WindowSeconds)+" before the deadline")
	} else {
		p.reportRow(bold, "Seen", text.Clock(r.Started)+", with no deadline")
	}
	if f.PodsUnknown != "" {
		p.reportRow(bad, "Pods", "not known: "+f.PodsUnknown)
		return
	}
	p.reportRow(bold, "Pods", fmt.Sprintf("%d would have been stopped, and %d left", f.Stops(), len(f.Pods)-f.Stops()))
	if f.InPlace != "" {
		p.reportRow(bold, "In place", "all pods, with no budget asked, since "+f.InPlace)
	}
	if f.NoAPIServer {
		p.reportRow(caution, "Note", "the API server could not be used, so these are the pods as last seen")
	}
	p.forecast(f)
}
