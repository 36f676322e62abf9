// Package history owns what bowout leaves on disk for people to read: the
// reports of recent drains, the marker that shows a missed shutdown, and the
// running agent's verdict. No drain depends on any of it.
package history

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/model"
	"bowout/agent/sorting"
	"bowout/agent/when"
)

// version changes only when an older reader would misread a report. New fields do not change it.
const version = 1

// Report is one drain, pod by pod. A missing time is something that was not seen to happen.
type Report struct {
	Version int `json:"version"`
	// Node is empty if the API server never answered, and no setting names it.
	Node    string        `json:"node"`
	BootID  string        `json:"bootID,omitempty"`
	Causes  []model.Cause `json:"causes"`
	Started time.Time     `json:"started"`
	// Resumed is true if the agent was restarted during the drain.
	Resumed  bool      `json:"resumed,omitempty"`
	Deadline time.Time `json:"deadline,omitzero"`
	Ended    time.Time `json:"ended,omitzero"`
	// Outcome is empty if the drain is under way, or the host died during it.
	Outcome  pass.Outcome `json:"outcome,omitempty"`
	Released time.Time    `json:"released,omitzero"`
	Restored time.Time    `json:"restored,omitzero"`
	// InPlace says why all pods that were left were stopped in place, if they were.
	InPlace string `json:"inPlace,omitempty"`
	// Volumes names those that were given up on, and may still have been mounted.
	Volumes []string `json:"volumes,omitempty"`
	// Missing explains each per-node workload that did not come back after the restore.
	Missing []string `json:"missing,omitempty"`
	// Hooks are the host's, in the order in which they were reached.
	Hooks []Hook `json:"hooks,omitempty"`
	Pods  []Pod  `json:"pods"`
	// DryRun is set if nothing was done, and is what would have been.
	DryRun *model.Forecast `json:"dryRun,omitempty"`
	// Extra holds the fields that a newer bowout wrote, so that a rewrite keeps them.
	Extra model.UnknownFields `json:"-"`
}

// Pod is one pod's part in a drain.
type Pod struct {
	UID          string     `json:"uid"`
	Namespace    string     `json:"namespace"`
	Name         string     `json:"name"`
	Tier         model.Tier `json:"tier"`
	Result       Result     `json:"result"`
	Reason       string     `json:"reason,omitempty"`
	Asked        time.Time  `json:"asked,omitzero"`
	GraceSeconds int64      `json:"graceSeconds,omitempty"`
	Exited       time.Time  `json:"exited,omitzero"`
	Blocker      string     `json:"blocker,omitempty"`
	Budget       string     `json:"budget,omitempty"`
	Override     string     `json:"override,omitempty"`
	// Killed is true if it was still running at the end of GraceSeconds. OwnGraceSeconds is what it asks for.
	Killed          bool  `json:"killed,omitempty"`
	OwnGraceSeconds int64 `json:"ownGraceSeconds,omitempty"`
	// ExitCode is the highest among its containers, or nil if none was seen.
	ExitCode *int `json:"exitCode,omitempty"`
	// Method is how bowout asked, if it did. Hook is what became of the preStop hooks that it had to run.
	Method     model.Method    `json:"method,omitempty"`
	Hook       pass.HookResult `json:"hook,omitempty"`
	HookDetail string          `json:"hookDetail,omitempty"`
	// HandoverSeconds is how long the kubelet was paused for it, and HandoverEnd why no longer.
	HandoverSeconds float64          `json:"handoverSeconds,omitempty"`
	HandoverEnd     pass.HandoverEnd `json:"handoverEnd,omitempty"`
	// Late is true if the pod came after the drain had finished.
	Late bool `json:"late,omitempty"`
	// Extra holds the fields that a newer bowout wrote, so that a rewrite keeps them.
	Extra model.UnknownFields `json:"-"`
}

// ID is the pod's namespace and name.
func (p Pod) ID() string { return p.Namespace + "/" + p.Name }

// Result is the last that was known of a pod.
type Result string

// The results.
const (
	// Exited was seen to be gone, or was found gone after the agent's restart.
	Exited Result = "exited"
	// Stopping was asked to stop in a drain that has not ended.
	Stopping Result = "stopping"
	// Unconfirmed was asked to stop, and was not seen to.
	Unconfirmed Result = "unconfirmed"
	// NotAsked should have been asked to stop, and has not been.
	NotAsked Result = "not-asked"
	// Left was left alone on purpose.
	Left Result = "left"
)

// Results lists every result.
func Results() []Result { return []Result{Exited, Stopping, Unconfirmed, NotAsked, Left} }

// CountFunc is the number of pods of which something holds.
func (r *Report) CountFunc(holds func(Pod) bool) (n int) {
	for _, pod := range r.Pods {
		if holds(pod) {
			n++
		}
	}
	return n
}

// Count is the number of pods with a result.
func (r *Report) Count(result Result) int {
	return r.CountFunc(func(p Pod) bool { return p.Result == result })
}

// Overrides is the number of pods whose budget or hold was overridden.
func (r *Report) Overrides() int {
	return r.CountFunc(func(p Pod) bool { return p.Override != "" })
}

// Killed is the number of pods that were still running at the end of their grace.
func (r *Report) Killed() int {
	return r.CountFunc(func(p Pod) bool { return p.Killed })
}

// StoppedInPlace is the number of pods that were asked to stop in place.
func (r *Report) StoppedInPlace() int {
	return r.CountFunc(func(p Pod) bool { return p.Method == model.InPlace })
}

// StartOf is the start of a drain's report. The shutdown of a reboot in turn goes on
// with the report of the drain before it, so that one report has all the pods.
func StartOf(drain *pass.DrainStatus) time.Time {
	if i := slices.IndexFunc(drain.Causes, model.EndsInReboot); i >= 0 && !drain.Deadline.IsZero() {
		return when.Earlier(drain.Started, drain.Causes[i].Since)
	}
	return drain.Started
}

// FromDrain makes the report of a drain as it stands.
func FromDrain(node, bootID string, drain *pass.DrainStatus) *Report {
	r := &Report{
		Version: version, Node: node, BootID: bootID, Causes: append([]model.Cause{}, drain.Causes...),
		Started: stamp(StartOf(drain)), Resumed: drain.Resumed, Deadline: stamp(drain.Deadline),
		Ended: stamp(drain.Ended), Outcome: drain.Outcome, Released: stamp(drain.Released), InPlace: drain.InPlace, Volumes: drain.Volumes,
		Pods: make([]Pod, len(drain.Pods)),
	}
	for i := range r.Causes {
		cause := &r.Causes[i]
		cause.Since, cause.Deadline, cause.Sealed = stamp(cause.Since), stamp(cause.Deadline), stamp(cause.Sealed)
	}
	for i, pod := range drain.Pods {
		r.Pods[i] = Pod{
			UID: pod.UID, Namespace: pod.Namespace, Name: pod.Name, Tier: pod.Tier,
			Result: resultOf(pod, drain), Reason: pod.Reason,
			Asked: stamp(pod.Asked), GraceSeconds: int64(pod.Grace / time.Second), Exited: stamp(pod.Exited),
			Blocker: pod.Blocker, Budget: pod.Budget, Override: pod.Override, Late: pod.Late,
			Killed: pod.Killed, OwnGraceSeconds: int64(pod.OwnGrace / time.Second),
			Method: pod.Method, Hook: pod.Hook, HookDetail: pod.HookDetail,
			HandoverSeconds: pod.Handover.Round(time.Millisecond).Seconds(), HandoverEnd: pod.HandoverEnd,
		}
		if pod.HasExitCode {
			r.Pods[i].ExitCode = new(pod.ExitCode)
		}
	}
	return r
}

func resultOf(pod pass.PodStatus, drain *pass.DrainStatus) Result {
	ended := drain.Outcome != ""
	switch {
	case pod.Verdict == model.Leave && pod.Asked.IsZero():
		return Left
	case !pod.Exited.IsZero():
		return Exited
	case pod.Unconfirmed || ended && !pod.Asked.IsZero():
		return Unconfirmed
	case !pod.Asked.IsZero():
		return Stopping
	}
	return NotAsked
}

// stamp has the precision of the Node's record, which a resumed drain takes its start from.
func stamp(t time.Time) time.Time { return t.UTC().Truncate(time.Millisecond) }

// Inherit adds what an earlier process saved of the same drain.
func (r *Report) Inherit(earlier *Report) {
	r.Extra, r.Hooks = cmp.Or(r.Extra, earlier.Extra), slices.Clone(earlier.Hooks)
	r.Node, r.InPlace = cmp.Or(r.Node, earlier.Node), cmp.Or(earlier.InPlace, r.InPlace)
	index := make(map[string]int, len(r.Pods))
	idle := true // whether this process has found nothing left to do
	for i, pod := range r.Pods {
		index[pod.UID] = i
		idle = idle && pod.Result == Left
	}
	// A process that gave up without ever seeing a pod cannot say that any is gone.
	blind := len(r.Pods) == 0 && (r.Outcome == pass.OutcomeUnreachable || r.Outcome == pass.OutcomeDeadline)
	for _, old := range earlier.Pods {
		i, listed := index[old.UID]
		switch {
		case listed:
			r.Pods[i].inherit(old)
		case old.Result == Left || earlier.Outcome != "" && old.Result != Stopping:
			r.Pods = append(r.Pods, old)
		case blind:
			if old.Result == Stopping {
				old.Result = Unconfirmed
			}
			r.Pods = append(r.Pods, old)
		default:
			old.Result, old.Blocker = Exited, ""
			r.Pods = append(r.Pods, old)
		}
	}
	sorting.By(r.Pods, func(a, b Pod) int {
		return cmp.Or(cmp.Compare(a.Tier, b.Tier), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	for _, old := range earlier.Causes {
		if i := slices.IndexFunc(r.Causes, func(c model.Cause) bool { return c.Kind == old.Kind && c.ID == old.ID }); i >= 0 {
			r.Causes[i].Extra = cmp.Or(r.Causes[i].Extra, old.Extra)
		} else {
			r.Causes = append(r.Causes, old)
		}
	}
	if idle && earlier.Outcome != "" {
		r.Ended, r.Outcome, r.Resumed, r.Volumes = earlier.Ended, earlier.Outcome, earlier.Resumed, earlier.Volumes
		r.Deadline, r.Released = cmp.Or(r.Deadline, earlier.Deadline), cmp.Or(earlier.Released, r.Released)
	}
}

// inherit prefers the values of the process that evicted the pod. A later process
// only saw a pod that was already terminating.
func (p *Pod) inherit(old Pod) {
	if !old.Asked.IsZero() {
		p.Asked, p.GraceSeconds, p.Reason = old.Asked, old.GraceSeconds, old.Reason
	}
	if old.Result == Exited {
		p.Result, p.Exited = Exited, old.Exited
	}
	if p.Method == "" || old.Result == Exited {
		p.Method = old.Method
	}
	if old.Hook != "" {
		p.Hook, p.HookDetail = old.Hook, old.HookDetail
	}
	if old.HandoverEnd != "" {
		p.HandoverSeconds, p.HandoverEnd = old.HandoverSeconds, old.HandoverEnd
	}
	p.Killed, p.ExitCode = p.Killed || old.Killed, cmp.Or(p.ExitCode, old.ExitCode)
	p.OwnGraceSeconds = cmp.Or(old.OwnGraceSeconds, p.OwnGraceSeconds)
	p.Late, p.Extra = p.Late || old.Late, cmp.Or(p.Extra, old.Extra)
	p.Budget, p.Override = cmp.Or(p.Budget, old.Budget), cmp.Or(old.Override, p.Override)
}

// Parse reads a saved report.
func Parse(data []byte) (*Report, error) {
	// The version is read alone, since a newer report may give other fields new types.
	var head struct {
		Version int `json:"version"`
	}
	if err := json.Unmarshal(data, &head); err != nil {
		return nil, fmt.Errorf("the report is torn or corrupt: %w", err)
	}
	if head.Version > version {
		return nil, fmt.Errorf("the report has version %d and this bowout reads up to %d: upgrade bowout", head.Version, version)
	}
	var report Report
	if err := json.Unmarshal(data, &report); err != nil {
		return nil, fmt.Errorf("the report is corrupt: %w", err)
	}
	if report.Version < 1 || report.Started.IsZero() {
		return nil, errors.New("the report is corrupt: it has no version or no start")
	}
	return &report, nil
}

// Handovers is the number of pods whose handover ended in one way.
func (r *Report) Handovers(end pass.HandoverEnd) int {
	return r.CountFunc(func(p Pod) bool { return p.HandoverEnd == end })
}

// LongestHandover is in seconds, and 0 if no pod had one.
func (r *Report) LongestHandover() (longest float64) {
	for i := range r.Pods {
		longest = max(longest, r.Pods[i].HandoverSeconds)
	}
	return longest
}

// These types have the stored types' fields and none of their methods, so that encoding does not recurse.
type (
	reportFields Report
	podFields    Pod
	markerFields Marker
	hookFields   Hook
)

// MarshalJSON writes the known fields and then Extra.
func (r Report) MarshalJSON() ([]byte, error) { return model.EncodeKeeping(reportFields(r), r.Extra) }

// UnmarshalJSON keeps unknown fields in Extra.
func (r *Report) UnmarshalJSON(data []byte) (err error) {
	r.Extra, err = model.DecodeKeeping(data, (*reportFields)(r))
	return err
}

// MarshalJSON writes the known fields and then Extra.
func (p Pod) MarshalJSON() ([]byte, error) { return model.EncodeKeeping(podFields(p), p.Extra) }

// UnmarshalJSON keeps unknown fields in Extra.
func (p *Pod) UnmarshalJSON(data []byte) (err error) {
	p.Extra, err = model.DecodeKeeping(data, (*podFields)(p))
	return err
}

// MarshalJSON writes the known fields and then Extra.
func (m Marker) MarshalJSON() ([]byte, error) { return model.EncodeKeeping(markerFields(m), m.Extra) }

// UnmarshalJSON keeps unknown fields in Extra.
func (m *Marker) UnmarshalJSON(data []byte) (err error) {
	m.Extra, err = model.DecodeKeeping(data, (*markerFields)(m))
	return err
}

// MarshalJSON writes the known fields and then Extra.
func (h Hook) MarshalJSON() ([]byte, error) { return model.EncodeKeeping(hookFields(h), h.Extra) }

// UnmarshalJSON keeps unknown fields in Extra.
func (h *Hook) UnmarshalJSON(data []byte) (err error) {
	h.Extra, err = model.DecodeKeeping(data, (*hookFields)(h))
	return err
}

// Hook is the last run of one of the host's hooks.
type Hook struct {
	Point pass.HookPoint `json:"point"`
	// Name is empty if the point's directory could not be read.
	Name string `json:"name"`
	// Result is empty if the hook was not seen to end.
	Result  pass.HookResult `json:"result,omitempty"`
	Detail  string          `json:"detail,omitempty"`
	Started time.Time       `json:"started,omitzero"`
	Ended   time.Time       `json:"ended,omitzero"`
	// Extra holds the fields that a newer bowout wrote, so that a rewrite keeps them.
	Extra model.UnknownFields `json:"-"`
}

// AddHooks puts hooks into the report, each in place of any earlier run that it has.
func (r *Report) AddHooks(hooks []pass.Hook) {
	for _, hook := range hooks {
		added := Hook{Point: hook.Point, Name: hook.Name, Result: hook.Result, Detail: hook.Detail, Started: stamp(hook.Started), Ended: stamp(hook.Ended)}
		if i := slices.IndexFunc(r.Hooks, func(h Hook) bool { return h.Point == hook.Point && h.Name == hook.Name }); i >= 0 {
			added.Extra = r.Hooks[i].Extra
			r.Hooks[i] = added
		} else {
			r.Hooks = append(r.Hooks, added)
		}
	}
}

// FailedHooks is the number of hooks that ended in any way but success.
func (r *Report) FailedHooks() (n int) {
	for _, hook := range r.Hooks {
		if hook.Result != "" && hook.Result != pass.HookRan {
			n++
		}
	}
	return n
}
