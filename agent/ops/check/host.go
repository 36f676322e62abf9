package check

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"bowout/agent/config"
	"bowout/agent/host/kubelet"
	"bowout/agent/host/shutdown"
	"bowout/agent/problem"
	"bowout/agent/report/history"
	"bowout/agent/text"
	"bowout/systemd"
)

// rebootUsesLogindSince is the first systemd whose reboot(8) tells logind when root runs it.
const rebootUsesLogindSince = 251

// Host is what logind, systemd and the running agent say.
type Host struct {
	BootID string
	// Logind is why logind could not be asked, or nil.
	Logind              error
	Locked, KubeletLock bool
	GoingDown           bool
	Limit               time.Duration
	LimitFile           systemd.LimitFile
	// Version is 0 if it is unknown.
	Version int

	// Agents is why the agents could not be found, or nil.
	Agents          error
	Holder, Standby string
	// Verdict is nil unless a running agent has left one.
	Verdict *history.Verdict
	Missed  bool
	// LastMistake is the mistake in its settings for which the last agent exited, if it did.
	LastMistake string
	// KubeletUnit is nil if it was not looked for.
	KubeletUnit *KubeletUnit

	// Window is the running agent's setting, or failing that this command's.
	Window       time.Duration
	ManageLogind bool
}

func readHost(ctx context.Context, cfg config.Config, bootID string) Host {
	h := Host{BootID: bootID, Window: cfg.Window, ManageLogind: cfg.ManageLogind}
	h.Holder, h.Standby, h.Agents = shutdown.Agents(cfg.RunDir)
	if h.Holder != "" {
		h.Verdict = awaitVerdict(ctx, cfg.RunDir)
	} else if last, err := history.ReadVerdict(cfg.RunDir); err == nil {
		fault, _ := findFault(&last, problem.SettingsInvalid)
		h.LastMistake = fault.Text
	}
	if h.Verdict != nil && h.Verdict.WindowSeconds > 0 {
		h.Window = seconds(h.Verdict.WindowSeconds)
	}
	marker := history.Store{Dir: cfg.StateDir}.Marker()
	h.Missed = marker.Missed && marker.BootID == bootID

	var system systemd.System
	h.LimitFile = system.LimitFiles().Winner()
	if h.Logind = h.readLogind(ctx, system); h.Logind == nil {
		h.Version, _ = system.Version(ctx)
	}
	if strings.HasPrefix(h.Holder, shutdown.UnitKind) {
		h.KubeletUnit = readKubeletUnit(ctx, system)
	}
	return h
}

// awaitVerdict gives an agent that has just started time to reach the cluster,
// so that a check straight after an install does not fail.
func awaitVerdict(ctx context.Context, runDir string) *history.Verdict {
	const timeout, poll = 3 * time.Second, 50 * time.Millisecond
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	for {
		verdict, err := history.ReadVerdict(runDir)
		if err == nil && (verdict.Protected || len(verdict.Problems) > 0) {
			return &verdict
		}
		select {
		case <-time.After(poll):
		case <-ctx.Done():
			if err != nil {
				return nil
			}
			return &verdict
		}
	}
}

func (h *Host) readLogind(ctx context.Context, system systemd.System) error {
	logind, err := system.Logind(ctx)
	if err != nil {
		return err
	}
	defer logind.Close()
	locks, err := logind.Inhibitors(ctx)
	if err != nil {
		return err
	}
	h.Locked, h.KubeletLock = locks.DelayedBy(shutdown.Who), locks.DelayedBy("kubelet")
	if h.Limit, err = logind.Limit(ctx); err != nil {
		return err
	}
	h.GoingDown, err = logind.Preparing(ctx)
	return err
}

// realWindow is the time that a shutdown would be held for, as far as is known.
func (h Host) realWindow() time.Duration {
	if h.Logind != nil || !h.Locked {
		return h.Window
	}
	return min(h.Window, h.Limit)
}

const seeAgentLog = "see journalctl -u bowout, or the log of bowout's pod on this node"

func (j *judge) host(h Host) {
	if h.observed() {
		j.observedHost(h)
		return
	}
	j.agent(h)
	if h.Logind != nil {
		fault := shutdown.LogindProblem(h.Logind)
		j.add("lock", Failed, fault.Code, fault.Text, fault.Fix)
		return
	}
	switch {
	case h.Locked:
		j.ok("lock", "logind lists bowout's delay lock")
	case h.GoingDown:
		j.add("lock", Failed, problem.HostGoingDown, "the host is going down, and bowout is not holding it", "bowout report shows how the drain went")
	case h.Holder == "":
		j.add("lock", Failed, problem.NoLock, "logind lists no delay lock of bowout's, so a shutdown would not wait", "start the agent")
	default:
		j.add("lock", Failed, problem.NoLock, "logind lists no delay lock of bowout's, so a shutdown would not wait", seeAgentLog)
	}
	j.limit(h)
	j.kubeletLock(h)
	j.kubeletUnit(h.KubeletUnit)
	j.bypass(h)
	j.lastShutdown(h)
}

func (j *judge) kubeletLock(h Host) {
	if h.KubeletLock {
		j.add("kubelet", Warning, problem.KubeletShutdown, "the kubelet's own graceful shutdown is on: it kills pods during the drain, so order and budgets cannot be promised",
			"set shutdownGracePeriod and shutdownGracePeriodCriticalPods to 0s in the kubelet's config, remove shutdownGracePeriodByPodPriority, and restart it")
	} else {
		j.ok("kubelet", "logind lists no delay lock of the kubelet's; its config was not read")
	}
}

func (j *judge) lastShutdown(h Host) {
	if h.Missed {
		j.add("last-shutdown", Warning, problem.ShutdownMissed, "the previous shutdown was missed: the host crashed, lost power or was forced down, or bowout was not running",
			"journalctl -b -1 -e shows how it went down")
	}
}

func (j *judge) agent(h Host) {
	switch v := h.Verdict; {
	case h.Agents != nil:
		j.add("agent", Warning, problem.AgentUnknown, "cannot tell whether an agent runs: "+h.Agents.Error(), "run bowout check as root")
	case h.Holder == "" && h.Locked:
		j.add("agent", Failed, problem.AgentElsewhere, "logind lists bowout's lock, but no agent runs with this run-dir, so nothing may drain",
			"give bowout check the agent's run-dir; if it has none of its own, "+seeAgentLog)
	case h.Holder == "":
		j.add("agent", Failed, problem.NoAgent, "no agent is running on this host", "systemctl enable --now bowout, or install the chart")
	case v == nil:
		j.add("agent", Warning, problem.AgentSilent, "the agent ("+h.Holder+") has left no word on whether it can drain", seeAgentLog)
	case v.Protected:
		j.ok("agent", "running ("+h.Holder+"), and ready to drain")
	case len(v.Problems) == 0:
		j.add("agent", Failed, problem.AgentNotReady, "the agent ("+h.Holder+") is not ready to drain", seeAgentLog)
	default:
		j.add("agent", Failed, failureCode(v), "the agent ("+h.Holder+") cannot drain: "+strings.Join(v.Problems, "; "), "mend that; the agent keeps trying, and needs a restart only if a setting changes")
	}
	if h.Standby != "" {
		j.add("agent", Warning, problem.SecondAgent, "a second agent ("+h.Standby+") stands by; only one ever drains", "keep either the unit or the DaemonSet on this node")
	}
}

// failureCode is the code of the first reason for which the agent cannot drain.
func failureCode(v *history.Verdict) problem.Code {
	for _, fault := range v.Faults {
		if fault.Severity == problem.Failed {
			return fault.Code
		}
	}
	return problem.CannotDrain
}

// findFault returns the first of the agent's faults that has one of the codes.
func findFault(v *history.Verdict, codes ...problem.Code) (problem.Problem, bool) {
	if v != nil {
		for _, fault := range v.Faults {
			if slices.Contains(codes, fault.Code) {
				return fault, true
			}
		}
	}
	return problem.Problem{}, false
}

func (j *judge) limit(h Host) {
	source := "set in " + h.LimitFile.Path
	switch {
	case h.LimitFile.Limit != h.Limit:
		source = "as last loaded; " + cmp.Or(h.LimitFile.Path, "its default") + " now says " + limitText(h.LimitFile.Limit)
	case h.LimitFile.Path == "":
		source = "its default"
	}
	message := fmt.Sprintf("logind allows %s (%s); the window is %s", limitText(h.Limit), source, text.Span(h.Window))
	if h.Limit >= h.Window {
		j.ok("limit", message)
		return
	}
	level := Warning
	if h.Limit < 2*time.Second {
		level = Failed
	}
	fix := fmt.Sprintf("set InhibitDelayMaxSec=%.0f in a file under /etc/systemd/logind.conf.d whose name sorts last, "+
		"then run systemctl kill -s HUP systemd-logind", h.Window.Seconds())
	code := problem.LimitShort
	if fault, found := findFault(h.Verdict, problem.LimitNotLoaded, problem.LimitNotRaised, problem.LimitOverridden); found {
		code = fault.Code
	}
	switch {
	case h.Holder == "" && !h.Locked && h.ManageLogind:
		fix = "start the agent, which raises it"
	case h.LimitFile.Limit >= h.Window:
		code, fix = problem.LimitNotLoaded, "run systemctl kill -s HUP systemd-logind"
	case !h.ManageLogind:
		fix = "set manage-logind to true, or " + fix
	}
	j.add("limit", level, code, message+", so a drain is cut short", fix)
}

func limitText(limit time.Duration) string {
	if limit == systemd.Forever {
		return "any delay"
	}
	return text.Span(limit)
}

func (j *judge) bypass(h Host) {
	paths := "systemctl start reboot.target and Ctrl-Alt-Del skip logind"
	if h.Version > 0 && h.Version < rebootUsesLogindSince {
		paths = "root's reboot, poweroff and shutdown now skip logind, as does Ctrl-Alt-Del"
	}
	if h.Version > 0 {
		paths = fmt.Sprintf("on systemd %d, %s", h.Version, paths)
	}
	fault, unordered := findFault(h.Verdict, problem.UnitsUnordered)
	switch {
	case h.Holder == "":
	case !strings.HasPrefix(h.Holder, shutdown.UnitKind):
		j.add("bypass", Warning, problem.NotAUnit, paths+"; outside the unit the agent misses those, and its crash releases the lock",
			"shut down with systemctl reboot or systemctl poweroff, or use the package, or the chart without inPod")
	case unordered:
		j.add("bypass", Warning, fault.Code, fault.Text, fault.Fix)
	case h.Verdict == nil || !h.Verdict.Protected: // The finding about the agent says why no drain can be promised.
	default:
		j.ok("bypass", paths+"; the unit drains as it stops. Nothing covers reboot -f or a power cut")
	}
}

func seconds(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }

// observed reports whether the running agent has dry-run on.
func (h Host) observed() bool {
	_, on := findFault(h.Verdict, problem.DryRun)
	return on
}

// observedHost stands in for the findings about the lock, the limit and the order of
// units. An agent with dry-run on sets up none of them, so their lack is no fault.
func (j *judge) observedHost(h Host) {
	for _, fault := range h.Verdict.Faults {
		switch {
		case fault.Code == problem.DryRun:
			j.add("agent", Failed, fault.Code, "running ("+h.Holder+"), but "+fault.Text, fault.Fix)
		case fault.Severity == problem.Failed:
			j.add("agent", Failed, fault.Code, "the agent cannot observe the node: "+fault.Text, fault.Fix)
		}
	}
	if h.Standby != "" {
		j.add("agent", Warning, problem.SecondAgent, "a second agent ("+h.Standby+") stands by, and protects nothing while this one runs",
			"keep either the unit or the DaemonSet on this node")
	}
	if h.Logind != nil {
		fault := shutdown.LogindProblem(h.Logind)
		j.add("lock", Failed, fault.Code, fault.Text, fault.Fix)
		return
	}
	if h.ManageLogind && h.Limit < h.Window {
		j.add("limit", Note, problem.DryRun, "logind allows "+limitText(h.Limit)+"; with dry-run off, the agent raises that to the window of "+text.Span(h.Window), "")
	} else {
		j.limit(h)
	}
	j.kubeletLock(h)
	if !strings.HasPrefix(h.Holder, shutdown.UnitKind) {
		j.bypass(h)
	}
	j.lastShutdown(h)
}

// KubeletUnit is the unit that runs the kubelet, and its place in a shutdown.
type KubeletUnit struct {
	// Unknown is why the unit, or its order, could not be found.
	Unknown error
	Name    string
	Active  bool
	// Ordered is true if it stops only after bowout's unit has.
	Ordered bool
}

func readKubeletUnit(ctx context.Context, system systemd.System) *KubeletUnit {
	unit, err := kubelet.FindUnit(ctx, system, os.DirFS("/proc"))
	if err != nil {
		return &KubeletUnit{Unknown: err}
	}
	ordered, err := system.StopsAfterAgent(ctx, unit.Name)
	return &KubeletUnit{Unknown: err, Name: unit.Name, Active: unit.Active, Ordered: ordered}
}

func (j *judge) kubeletUnit(unit *KubeletUnit) {
	const edit = "run systemctl edit bowout, and under [Unit] add After="
	switch {
	case unit == nil:
	case unit.Unknown != nil:
		j.add("order", Note, problem.KubeletUnitUnknown, "cannot tell whether the kubelet would outlast a drain that skips logind: "+unit.Unknown.Error(),
			"start the kubelet and check again, or "+edit+" with its unit")
	case !unit.Ordered:
		j.add("order", Warning, problem.KubeletUnordered,
			"the kubelet's unit, "+unit.Name+", is not ordered to stop after bowout, so a shutdown that skips logind may stop it in mid-drain", edit+unit.Name)
	case !unit.Active:
		j.ok("order", unit.Name+" stops after bowout; it is not active now")
	default:
		j.ok("order", "the kubelet's unit, "+unit.Name+", stops after bowout")
	}
}
