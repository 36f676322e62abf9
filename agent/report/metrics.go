package report

import (
	"fmt"
	"io"
	"runtime"
	"runtime/metrics"
	"strconv"
	"strings"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/model"
	"bowout/agent/text"
)

func outcomes() [5]pass.Outcome {
	return [...]pass.Outcome{pass.OutcomeDrained, pass.OutcomeDeadline, pass.OutcomeUnreachable, pass.OutcomeCancelled, pass.OutcomeUnconfirmed}
}

func refusals() [10]pass.AnswerKind {
	return [...]pass.AnswerKind{
		pass.BudgetClosed, pass.TwoBudgets, pass.Overloaded, pass.ServerError,
		pass.NamespaceTerminating, pass.Forbidden, pass.Unreachable, pass.Unauthorized, pass.Deferred, pass.NotStopping,
	}
}

func handoverEnds() [4]pass.HandoverEnd {
	return [...]pass.HandoverEnd{pass.HandoverReplaced, pass.HandoverRouted, pass.HandoverLimit, pass.HandoverCut}
}

// counts is a value, so that a scrape works on a copy.
type counts struct {
	drains                                 [5]int  // by outcomes
	refused                                [10]int // by refusals
	asked, overridden, unconfirmed, killed int
	inPlace                                int
	handovers                              [4]int // by handoverEnds
	handoverTime                           time.Duration
	halts, undone                          int
}

func (s *state) count(note pass.Note) {
	switch note.Kind {
	case pass.NoteAsked:
		if note.Pod != nil && note.Pod.Method == model.InPlace {
			s.counts.inPlace++
		} else {
			s.counts.asked++
		}
	case pass.NoteOverridden:
		s.counts.overridden++
	case pass.NoteUnconfirmed:
		s.counts.unconfirmed++
	case pass.NoteExited:
		s.counts.killed += boolToInt(note.Pod != nil && note.Pod.Killed)
	case pass.NoteRefused:
		for i, kind := range refusals() {
			s.counts.refused[i] += boolToInt(note.Pod != nil && note.Pod.Answer == kind)
		}
	case pass.NoteHandedOver:
		if note.Pod != nil {
			s.counts.handoverTime += note.Pod.Handover
			for i, end := range handoverEnds() {
				s.counts.handovers[i] += boolToInt(note.Pod.HandoverEnd == end)
			}
		}
	case pass.NoteHalt:
		s.counts.halts += boolToInt(note.Warning)
	case pass.NoteReboot:
		s.counts.undone += boolToInt(note.Warning)
	case pass.NoteFinished:
		for i, outcome := range outcomes() {
			s.counts.drains[i] += boolToInt(s.outcomeOf(note) == outcome)
		}
	default:
	}
}

// writeMetrics writes Prometheus's text format.
func (r *Reporter) writeMetrics(out io.Writer) {
	s, e := r.snapshot(), exposition{out, "bowout_"}
	e.family("build_info", "The running version.").sample("version", r.opts.Version, 1)
	e.family("protected", "1 if the lock is held and a drain could run.").flag(s.Protected)
	e.family("observed", "1 if dry-run is on and the agent follows the node.").flag(s.observed())
	e.family("lock_held", "1 if logind's delay lock is held.").flag(s.Host.Locked)
	e.family("api_server_reachable", "1 if the API server answers.").flag(s.Reachable)
	e.family("window_seconds", "The window setting.").value(r.opts.Window.Seconds())
	e.family("effective_window_seconds", "The smaller of the window and logind's limit.").value(s.window(r.opts.Window).Seconds())
	e.family("kubelet_shutdown_enabled", "1 if the kubelet's own graceful shutdown is on.").flag(s.Host.KubeletShutdown)
	e.family("previous_shutdown_missed", "1 if the host last went down with no drain.").flag(s.boot.Missed)
	e.family("first_start_timestamp_seconds", "When the agent first ran in this boot, or 0.").value(seconds(s.boot.Since))
	e.family("heartbeat_timestamp_seconds", "When the Node's conditions were last written, or 0.").value(seconds(s.heartbeat))
	feeds := e.family("feed_healthy", "1 if a cloud feed can be read.")
	for _, feed := range s.Feeds {
		feeds.sample("feed", feed.Name, boolToInt(feed.Problem == ""))
	}
	e.node(&s)
	e.totals(&s.counts)
	e.lastDrain(&s.last)
	e.reboot(&s)
}

func (e exposition) reboot(s *state) {
	steps := e.family("reboot_step", "1 for how far the node's reboot has come. All are 0 if it needs none.")
	for _, step := range []model.RebootStep{model.StepWaiting, model.StepQueued, model.StepClaimed, model.StepDraining, model.StepUndoing, model.StepRebooting, model.StepReturning, model.StepFailed} {
		steps.sample("step", string(step), boolToInt(s.Reboot.Step == step))
	}
	e.family("reboot_needed_since_timestamp_seconds", "When the node's need of a reboot arose, or 0.").value(seconds(s.Reboot.Since))
	e.family("reboot_undone_turns", "How many turns have been undone for the present need.").value(float64(s.Reboot.Tries))
	e.family("reboot_missed_window_timestamp_seconds", "The start of the last whole window through which the node has waited, or 0.").value(seconds(s.Reboot.MissedWindow))
	e.family("reboot_finished_timestamp_seconds", "When the agent saw its node's turn end after the boot, or 0.").value(seconds(s.Reboot.Finished))
	e.family("reboot_halted", "1 if the node's turn is a halt, or it knows that it waits for another's.").flag(s.Reboot.Halted)
	e.family("reboot_halts_total", "Halts that the node has caused, or has waited for.").value(float64(s.counts.halts))
	e.family("reboots_undone_total", "Turns that were given up before the reboot, to be tried again.").value(float64(s.counts.undone))
}

func (e exposition) node(s *state) {
	present := stateOf(&s.Status).Phase
	phases := e.family("phase", "1 for the node's present phase.")
	for _, phase := range []pass.Phase{
		pass.PhaseInService, pass.PhaseQueued, pass.PhaseDraining, pass.PhaseDrained, pass.PhaseCordoned, pass.PhaseRestoring,
	} {
		phases.sample("phase", string(phase), boolToInt(present == phase))
	}
	causes := e.family("causes", "Reasons for which the node is out of service.")
	for _, kind := range model.CauseKinds() {
		n := 0
		for _, cause := range s.Causes {
			n += boolToInt(cause.Kind == kind)
		}
		causes.sample("kind", string(kind), n)
	}
	e.family("cordoned_since_timestamp_seconds", "When bowout took the node out of service, or 0.").value(seconds(s.CordonedSince))

	var left [model.TierCount]int
	var deadline time.Time
	if s.Drain != nil && s.Drain.Outcome == "" {
		left, deadline = podsLeft(s.Drain), s.Drain.Deadline
	}
	e.family("deadline_timestamp_seconds", "The hard deadline of the drain under way, or 0.").value(seconds(deadline))
	pods := e.family("pods_remaining", "Pods that the drain under way has yet to see exit.")
	for tier, n := range left {
		pods.sample("tier", model.Tier(tier).String(), n)
	}
}

func (e exposition) totals(c *counts) {
	drains := e.family("drains_total", "Drains that have ended.")
	for i, outcome := range outcomes() {
		drains.sample("outcome", string(outcome), c.drains[i])
	}
	e.family("pods_asked_total", "Evictions and deletes that were accepted.").value(float64(c.asked))
	refused := e.family("pods_refused_total", "Pods whose eviction was refused, once for each kind of answer.")
	for i, kind := range refusals() {
		refused.sample("answer", string(kind), c.refused[i])
	}
	e.family("pods_overridden_total", "Pods whose budget or hold was overridden.").value(float64(c.overridden))
	e.family("pods_in_place_total", "Pods that were stopped in place instead of evicted.").value(float64(c.inPlace))
	e.family("pods_unconfirmed_total", "Pods that were asked to stop and were not seen to.").value(float64(c.unconfirmed))
	e.family("pods_killed_total", "Pods that were still running at the end of their grace.").value(float64(c.killed))
	handovers := e.family("handovers_total", "Pods that went on serving after their eviction, by what ended that.")
	for i, end := range handoverEnds() {
		handovers.sample("end", string(end), c.handovers[i])
	}
	e.family("handover_seconds_total", "How long those pods went on serving, added up.").value(c.handoverTime.Seconds())
}

func (e exposition) lastDrain(last *drainSummary) {
	ended := e.family("last_drain_outcome", "1 for the outcome of the last drain, also from before a reboot.")
	for _, outcome := range outcomes() {
		ended.sample("outcome", string(outcome), boolToInt(last.outcome == outcome))
	}
	e.family("last_drain_end_timestamp_seconds", "When the last drain ended, or 0.").value(seconds(last.ended))
	e.family("last_drain_duration_seconds", "How long the last drain took.").value(last.ended.Sub(last.started).Seconds())
	e.family("last_drain_overridden_pods", "Pods whose budget or hold the last drain overrode.").value(float64(last.overrides))
	e.family("last_drain_in_place_pods", "Pods that the last drain stopped in place.").value(float64(last.inPlace))
	e.family("last_drain_unconfirmed_pods", "Pods that the last drain did not see exit.").value(float64(last.unconfirmed))
	e.family("last_drain_killed_pods", "Pods of the last drain that were still running at the end of their grace.").value(float64(last.killed))
	handovers := e.family("last_drain_handover_pods", "Pods of the last drain that had a handover, by what ended it.")
	for i, end := range handoverEnds() {
		handovers.sample("end", string(end), last.handovers[i])
	}
	e.family("last_drain_longest_handover_seconds", "The longest handover of the last drain, or 0.").value(last.longestHandover)
}

// writeRuntime writes what would show a leak, under client_golang's names.
func writeRuntime(out io.Writer) {
	e, live := exposition{out, "go_"}, []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	e.family("goroutines", "Goroutines that exist.").value(float64(runtime.NumGoroutine()))
	e.family("gc_heap_live_bytes", "Heap in use at the last collection.").value(float64(live[0].Value.Uint64()))
}

// exposition stands in for client_golang, whose registry and protobuf runtime
// would cost every node more memory than the agent's budget has to spare.
type exposition struct {
	out    io.Writer
	prefix string
}

type family struct {
	out  io.Writer
	name string
}

func (e exposition) family(name, help string) family {
	kind := "gauge"
	if strings.HasSuffix(name, "_total") {
		kind = "counter"
	}
	_, _ = fmt.Fprintf(e.out, "# HELP %s %s\n# TYPE %[1]s %[3]s\n", e.prefix+name, help, kind)
	return family{e.out, e.prefix + name}
}

func (f family) value(v float64) {
	_, _ = fmt.Fprintln(f.out, f.name, strconv.FormatFloat(v, 'f', -1, 64))
}

func (f family) flag(holds bool) { f.value(float64(boolToInt(holds))) }

// sample can quote as Go does because clean text needs only \\ and \" escaped.
func (f family) sample(label, value string, n int) {
	_, _ = fmt.Fprintf(f.out, "%s{%s=%s} %d\n", f.name, label, strconv.QuoteToGraphic(text.Clean(value)), n)
}

func boolToInt(holds bool) int {
	if holds {
		return 1
	}
	return 0
}

func seconds(t time.Time) float64 {
	if t.IsZero() {
		return 0
	}
	return float64(t.Unix())
}
