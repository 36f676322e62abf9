package drain

import (
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/problem"
	"bowout/agent/when"
)

// outlivedAfter is how long past a notice's time the kubelet stays stopped on a host that is still up.
const outlivedAfter = 5 * time.Second

// kubelet is the state of bowout's hold on the kubelet. It outlives the run that
// took it, since a host that stays up must get its kubelet back.
type kubelet struct {
	// held is true from a take-over that worked until a hand-back has.
	held bool
	// holder is the run that took it. It is nil if an earlier process did, or a hand-back has failed.
	holder *run
	// recalledAll is true if that process was stopping every pod.
	recalledAll bool
	// asking is true while a request is under way, and askedAll if that is to stop every pod.
	asking, askedAll bool
	retry            pass.Retry
	failure          problem.Problem
	// reruns holds, by UID, the end of the grace of each stop that must remove containers which exit with 0.
	reruns map[string]time.Time
}

// recall takes in that an earlier process left the kubelet stopped.
func (t *takeover) recall(e pass.TakeOverRecalled) {
	t.kubelet.held, t.kubelet.recalledAll = true, e.All
}

// takeOver asks for the kubelet to be stopped, unless another request has yet to be answered.
func (k *kubelet) takeOver(p *pass.Pass, r *run, take pass.TakeOver) (asked bool) {
	// The hold of an earlier run ends first, and with it that run's stops.
	if ours := !k.held || k.holder == r || k.holder == nil; !ours || k.asking {
		return false
	}
	k.holder, k.asking, k.askedAll = r, true, take.All
	p.Do(take)
	return true
}

// handBack starts the kubelet again unless the shutdown or the notice that it was stopped for is still on. It is
// also started if that shutdown has found no way to stop pods in place, since evictions need it.
func (t *takeover) handBack(p *pass.Pass, demand pass.Demand) {
	r, k := t.run, &t.kubelet
	if !k.held {
		return
	}
	needed := k.holder == nil && !demand.Signal.IsZero()
	if r != nil && k.holder == r && t.kubeletStopped() {
		outlived := p.DueOrWake(r.deadline.Add(outlivedAfter))
		needed = !demand.Signal.IsZero() || !outlived
	}
	if needed {
		return
	}
	// A hand-back abandons the stops, and the kubelet would then take a Job's exit for finished work.
	if k.awaitReruns(p) {
		if !demand.Signal.IsZero() {
			k.holder = nil // the next shutdown takes the kubelet as it is
		}
		return
	}
	retryDue := p.DueOrWake(k.retry.At)
	if demand.HostKnown && !k.asking && retryDue {
		k.asking = true
		p.Do(pass.HandBack{})
	}
}

func (k *kubelet) expectRerun(uid string, graceEnds time.Time) {
	if k.reruns == nil {
		k.reruns = map[string]time.Time{}
	}
	k.reruns[uid] = graceEnds
}

func (k *kubelet) awaitReruns(p *pass.Pass) bool {
	var last time.Time
	for _, graceEnds := range k.reruns {
		last = when.Later(last, graceEnds)
	}
	return !p.DueOrWake(last)
}

func (k *kubelet) handedBack(p *pass.Pass, e pass.HandedBack) {
	if e.Failure.Code == "" {
		*k = kubelet{}
		p.Tell(pass.NoteCause, "the kubelet runs again")
		return
	}
	// Its stops have been abandoned all the same, so the next shutdown need not wait for one to work.
	k.asking, k.holder, k.recalledAll, k.reruns = false, nil, false, nil
	k.retry.Fail(p, time.Second, pass.MaxBackoff)
	p.WarnOnce(pass.NoteCause, &k.failure, e.Failure)
}
