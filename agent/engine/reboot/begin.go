package reboot

import (
	"cmp"
	"slices"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/engine/plan"
	"bowout/agent/engine/turn"
	"bowout/agent/model"
	"bowout/agent/problem"
	"bowout/agent/text"
)

// listPeers returns a consistent list that has this node's claim, and this node in it, once there is one.
func (s *Source) listPeers(p *pass.Pass, f facts) (peers []model.Peer, self model.Peer, ok bool) {
	peers, self, ok = s.claim.lister.Showing(p.Now, func(peer model.Peer) bool {
		return peer.Name == f.Node.Name && peer.Token == f.state.Token && peer.Step == f.state.Step
	})
	if !ok {
		s.claim.lister.Relist(p, s.settings.Parked, s.settings.ZoneLabel)
	}
	return peers, self, ok
}

// rejudge applies the rules to a claim that has gone on before, since another node may have failed meanwhile.
func (s *Source) rejudge(p *pass.Pass, f facts) (refusal string, judged bool) {
	peers, self, ok := s.listPeers(p, f)
	if !ok {
		return "", false
	}
	// A claim that is not yet verified will see this one, and withdraw.
	peers = slices.Clone(peers)
	for i := range peers {
		if peers[i].Step == model.StepClaimed {
			peers[i].Token = ""
		}
	}
	return turn.NewFleet(peers, p.Now).Refusal(self).Text, true
}

// verify lets a claim go on only if all the claims together keep the rules.
func (s *Source) verify(p *pass.Pass, f facts, state model.RebootState) change {
	if closed := s.awaitWindow(p, f.request, state); closed.text != "" {
		return calledOff(p, state, closed.text)
	}
	peers, self, ok := s.listPeers(p, f)
	if !ok || !f.Listed {
		return change{state: s.waitingFor(p, f.state, cmp.Or(s.claim.blockedBy, f.state.Waiting))}
	}
	if wait := turn.NewFleet(peers, p.Now).Refusal(self); wait.Rule != "" {
		return change{state: calledOff(p, state, wait.Text).state}
	}
	outlook := s.lookAhead(p, f)
	if len(peers) == 1 { // no budget can open, and no pod has anywhere to go
		if outlook.Awaited != "" {
			return change{state: s.waitingFor(p, state, outlook.Awaited)}
		}
		return s.rebooting(p, f, state, "rebooting with no drain, since the cluster has no other node")
	}
	// A pod that is left to finish is not expected back.
	f.Pods = slices.DeleteFunc(slices.Clone(f.Pods), func(pod *model.Pod) bool { return slices.Contains(outlook.Finishing, pod.UID) })
	began := "it is this node's turn to reboot (" + state.Need + ")"
	switch waiting, canGo := awaitPods(p, &s.claim.evictions, outlook); {
	case !canGo && waiting == "" || !s.awaitCounts(p, f):
		return change{state: s.waitingFor(p, f.state, s.claim.counts.answer.Refusal)}
	case waiting != "":
		state.Step, state.CordonOnly, state.Waiting = model.StepDraining, true, clip(waiting)
		// A cordon is enough to make an operator move a primary.
		return change{s.withBaseline(f, state), rebootNote(began + "; before it evicts any pod it waits for " + waiting)}
	}
	return s.evicting(f, state, began)
}

// awaitFreePods keeps a node cordoned, and otherwise in service, until all its pods can go.
func (s *Source) awaitFreePods(p *pass.Pass, f facts, state model.RebootState) change {
	c := &s.claim
	if closed := s.awaitWindow(p, f.request, state); closed.text != "" {
		return calledOff(p, state, closed.text)
	}
	if !f.Listed {
		return change{state: s.waitingFor(p, state, "a list of the node's pods")}
	}
	stay := func(waiting string) change {
		return change{state: s.waitingFor(p, state, cmp.Or(waiting, state.Waiting))}
	}
	if waiting, canGo := awaitPods(p, &c.evictions, s.lookAhead(p, f)); !canGo {
		if waiting != "" {
			c.checks, c.counts = checks{}, question[pass.HealthyCounted]{}
		}
		return stay(waiting)
	}
	if !c.checks.passed() {
		c.checks.run(p, state, f.Node.Peer.ControlPlane)
		return stay(c.checks.refusal)
	}
	if !s.awaitCounts(p, f) {
		return stay(c.counts.answer.Refusal)
	}
	switch refusal, judged := s.rejudge(p, f); {
	case !judged:
		return stay(c.blockedBy)
	case refusal != "":
		return calledOff(p, state, refusal)
	}
	state.WaitEnded, state.Due = p.Now, p.Now.Add(s.settings.Timeout)
	return s.evicting(f, state, "the node's pods can go now")
}

// evicting notes all that must recover, in the write that lets the evictions begin.
func (s *Source) evicting(f facts, state model.RebootState, text string) change {
	state.Step, state.CordonOnly, state.Waiting = model.StepDraining, false, ""
	return change{s.withBaseline(f, state), rebootNote(text)}
}

// withBaseline adds what is well now to what must recover. An earlier count stays unless the new one makes up for it.
func (s *Source) withBaseline(f facts, state model.RebootState) model.RebootState {
	counts := s.claim.counts.answer.Counts
	earlier := slices.DeleteFunc(slices.Clone(state.Counts), func(old model.HealthyCount) bool {
		return slices.ContainsFunc(counts, func(now model.HealthyCount) bool {
			return now.String() == old.String() && now.SamePods(old) && old.Shortfall(now) == ""
		})
	})
	state.Workloads, state.Counts = union(state.Workloads, readyWorkloads(f.Pods)), slices.Concat(earlier, counts)
	return withPerNode(state, f.Pods)
}

// awaitWindow returns an obstacle unless the node may begin to disturb its pods now.
func (s *Source) awaitWindow(p *pass.Pass, request model.RebootRequest, state model.RebootState) obstacle {
	if request.Now && !state.Requested.IsZero() {
		return obstacle{}
	}
	opens, closes := s.settings.Schedule.Next(p.Now)
	p.WakeAt(closes)
	if p.DueOrWake(opens) {
		return obstacle{}
	}
	return obstacle{text: "its window, which opens " + opens.Format("Mon 2 Jan 15:04 MST"), passes: true, opens: opens}
}

func (s *Source) lookAhead(p *pass.Pass, f facts) plan.TurnOutlook {
	outlook := plan.LookAhead(f.Pods, s.policy, f.Node, p.Now)
	p.WakeAt(outlook.Next)
	return outlook
}

// awaitPods reports whether all pods can go, and completes "waiting for ..." once one is known not to.
func awaitPods(p *pass.Pass, q *question[pass.EvictionsChecked], outlook plan.TurnOutlook) (waiting string, canGo bool) {
	pods := outlook.Budgeted
	if outlook.Awaited != "" || len(pods) == 0 {
		q.answer, q.answered = pass.EvictionsChecked{}, time.Time{}
		return outlook.Awaited, outlook.Awaited == ""
	}
	// The check ends at the first refusal, so the last pod that had one goes first.
	if i := slices.IndexFunc(pods, func(pod model.Pod) bool { return pod.UID == q.answer.UID }); i > 0 {
		pods[0], pods[i] = pods[i], pods[0]
	}
	return q.answer.Refusal, q.await(p, q.answer.Refusal, pass.CheckEvictions{Pods: pods})
}

// awaitCounts reports whether it is known how healthy the workloads are.
func (s *Source) awaitCounts(p *pass.Pass, f facts) bool {
	var count pass.CountHealthy
	for _, pod := range f.Pods {
		if pod.Lasting() && !pod.Unmanaged() {
			count.Pods = append(count.Pods, *pod)
		}
	}
	q := &s.claim.counts
	return len(count.Pods) == 0 || q.await(p, q.answer.Refusal, count)
}

func warnOfHiddenCounts(p *pass.Pass, hidden []string) {
	if len(hidden) > 0 {
		p.Warn(pass.NoteReboot, problem.Warn(problem.RightsLimited,
			"the turn cannot see whether these recover, since it may not read them: "+text.Few(hidden), "run `bowout manifest | kubectl apply -f -`"))
	}
}
