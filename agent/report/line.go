package report

import (
	"context"
	"fmt"
	"strings"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/model"
	"bowout/agent/problem"
	"bowout/agent/text"
)

func (r *Reporter) queueStatusLine() {
	if line := r.statusLine(); r.opts.StatusLine != nil && line != r.queued.line {
		r.queued.line = line
		r.line.put(line)
	}
}

func (r *Reporter) writeLine(_ context.Context, line string) error {
	r.opts.StatusLine(text.Clean(line))
	return nil
}

func (r *Reporter) statusLine() string {
	if reboot := r.now.Reboot; reboot.Step != "" {
		return r.phaseLine() + ". " + rebootLine(reboot)
	}
	return r.phaseLine()
}

func rebootLine(reboot pass.RebootStatus) string {
	line := "Reboot (" + reboot.Need + "): " + string(reboot.Step)
	if reboot.Halted {
		line += ", HALTED"
	}
	switch {
	case reboot.Waiting == "":
		return line
	case reboot.Step == model.StepWaiting && !reboot.Halted:
		return line + " for " + reboot.Waiting
	}
	return line + ", waiting for " + reboot.Waiting
}

func (r *Reporter) phaseLine() string {
	s := &r.now.Status
	if s.Phase == pass.PhaseInService {
		return r.protection()
	}
	line := stateOf(s).line
	if s.Waiting != "" {
		line += "; waiting for " + s.Waiting
	}
	if len(s.Problems) > 0 && s.Host.Shutdown == nil {
		line += ". " + r.protection()
	}
	return line
}

func (r *Reporter) protection() string {
	switch s := &r.now.Status; {
	case s.Protected:
		return fmt.Sprintf("Protected: a shutdown of %s is held for up to %s", s.Node, text.Span(r.now.window(r.opts.Window)))
	case r.now.observed():
		return observedText()
	case len(s.Problems) > 0:
		return "Not protected: " + problem.Join(s.Problems)
	case s.Host.Shutdown != nil:
		return "Not protected: the host is going down"
	}
	return "Starting"
}

// window is the time that a shutdown would really be held for.
func (s *state) window(wanted time.Duration) time.Duration { return min(wanted, s.Host.Limit) }

func progress(drain *pass.DrainStatus) string {
	if drain == nil {
		return ""
	}
	var text string
	if !drain.Deadline.IsZero() {
		text = " until " + drain.Deadline.UTC().Format("15:04:05 UTC")
	}
	if left := PodsLeft(drain); left != "" {
		text += "; " + left
	}
	return text
}

// PodsLeft counts by tier the pods that a drain has yet to see exit. It is empty if there are none.
func PodsLeft(drain *pass.DrainStatus) string {
	var parts []string
	for tier, n := range podsLeft(drain) {
		if n > 0 {
			parts = append(parts, fmt.Sprintf("%s %d", model.Tier(tier), n))
		}
	}
	if len(parts) == 0 {
		return ""
	}
	return "pods left: " + strings.Join(parts, ", ")
}

func podsLeft(drain *pass.DrainStatus) (left [model.TierCount]int) {
	for i := range drain.Pods {
		if pod := &drain.Pods[i]; pod.Verdict != model.Leave && pod.Exited.IsZero() {
			left[pod.Tier]++
		}
	}
	return left
}

func observedText() string { return "Observed, not protected: " + problem.Observed().String() }
