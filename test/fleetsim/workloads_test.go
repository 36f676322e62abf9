package fleetsim

import (
	"slices"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/model"
)

// member is a host's part in the fleet's one database. Once evicted it is down until a while after the node is back in service.
type member struct {
	// pod is nil while none is bound to the node.
	pod  *model.Pod
	down bool
	// moves is true if its replacement starts on no node of the model, so that only the count shows it.
	moves bool
	// startsIn is how long it takes to be Ready, unless it is broken until an operator mends it.
	startsIn time.Duration
	broken   bool
	starting bool
}

func (w *world) countMembers() model.HealthyCount {
	count := model.HealthyCount{Kind: model.BudgetCount, Namespace: "default", Name: "db"}
	for _, h := range w.hosts {
		if h.db != nil {
			count.Expected++
		}
		if h.db != nil && !h.db.down {
			count.Healthy++
		}
	}
	return count
}

// startMember binds an evicted member's replacement, if the node takes pods.
func (h *host) startMember() {
	db, n := h.db, h.object
	if db == nil || !db.down || db.starting || n == nil || n.Marks.Cordoned || h.bootID == "" || n.BootID != h.bootID || h.shutdown != nil {
		return
	}
	db.starting = true
	pod := h.pod("db", "StatefulSet")
	pod.UID, pod.Ready = pod.UID+h.now.String(), false
	if !db.moves {
		db.pod = pod
		h.agent.deliver(0, pass.PodSeen{Pod: pod})
	}
	var turnReady func()
	turnReady = func() {
		switch {
		case !db.moves && db.pod != pod:
		case db.broken:
			h.reached["a workload that does not recover"]++
			h.after(time.Minute, turnReady)
		default:
			h.log("its member is Ready")
			if !h.memberTaken {
				h.maskMovedMembers()
			}
			db.down, db.starting, h.memberTaken = false, false, false
			if !db.moves {
				db.pod = new(*pod)
				db.pod.Ready = true
				h.agent.deliver(0, pass.PodSeen{Pod: db.pod})
			}
		}
	}
	h.after(db.startsIn, turnReady)
}

// maskMovedMembers is for a member that recovers outside any turn. A count cannot tell it from the one that a turn waits for.
func (w *world) maskMovedMembers() {
	for _, h := range w.hosts {
		h.memberTaken = h.memberTaken && !h.db.moves
	}
}

func (h *host) stopMember() {
	if db := h.db; db != nil && db.pod != nil {
		db.pod, db.down, db.starting = nil, true, false
	}
}

// runJob gives the host a pod that must be left to finish.
func (h *host) runJob(takes time.Duration) {
	h.job = h.pod("job", "Job")
	h.job.Owner.APIVersion, h.job.Annotations = "batch/v1", map[string]string{model.SafeToEvictKey: "false"}
	uid := h.job.UID
	h.after(takes, func() {
		h.job = nil
		h.agent.deliver(0, pass.PodGone{UID: uid})
	})
}

func (h *host) budgetClosed() bool { return h.workload != nil && h.now.Before(h.budgetOpens) }

// answerAboutWorkloads returns nil for any other effect. Each request may fail.
func (p *process) answerAboutWorkloads(effect pass.Effect) pass.Event {
	named := func(name string) func(model.Pod) bool { return func(pod model.Pod) bool { return pod.Name == name } }
	failure := func() string { return map[bool]string{true: "no answer"}[p.faulty(p.faultRate)] }
	switch e := effect.(type) {
	case pass.CheckEvictions:
		if slices.ContainsFunc(e.Pods, named("web")) && p.budgetClosed() {
			return pass.EvictionsChecked{Refusal: "the budget of web"}
		}
		return pass.EvictionsChecked{Refusal: failure()}
	case pass.CountHealthy:
		counted := pass.HealthyCounted{Refusal: failure()}
		if counted.Refusal == "" && slices.ContainsFunc(e.Pods, named("db")) {
			counted.Counts = []model.HealthyCount{p.countMembers()}
		}
		return counted
	case pass.Recount:
		if problem := failure(); problem != "" {
			return pass.Recounted{Problem: problem}
		}
		return pass.Recounted{Count: p.countMembers()}
	case pass.CheckControlPlane:
		return pass.ControlPlaneChecked{Refusal: failure()}
	}
	return nil
}
