package drain

import (
	"fmt"
	"time"

	"bowout/agent/plan"
	"bowout/internal/pass"
	"bowout/internal/problem"
	"bowout/internal/when"
)

// unmountPatience is how long a stopped pod's volumes get to be synced and unmounted.
const unmountPatience = 10 * time.Second

// stopInPlace stops the pods that are due, once the kubelet cannot start them again.
func (d *Drainer) stopInPlace(p *pass.Pass, in input, pods []due) {
	if len(pods) > 0 && !d.run.inPlace.kubeletStopped() {
		d.seekWayForNetwork(p, in, pods)
		return
	}
	for _, pod := range pods {
		pod.toStoppingInPlace(p, pod.entry.Grace)
	}
}

// finishEvictions stops the pods that the kubelet was stopping, within the grace that they were
// granted. One that was never seen terminating may not have been signalled, and starts afresh.
func (d *Drainer) finishEvictions(p *pass.Pass) {
	for _, pod := range d.pods.live {
		if pod.awaited() && pod.requests.method != pass.InPlace {
			grace := max(time.Second, min(pod.Granted, pod.GraceEnds.Sub(p.Now)))
			pod.state, pod.GraceEnds, pod.status.Unconfirmed, pod.status.Blocker = stopping, p.Now.Add(grace), false, ""
			pod.toStoppingInPlace(p, grace)
		}
	}
}

func (pod *pod) toStoppingInPlace(p *pass.Pass, grace time.Duration) {
	pod.requests.method, pod.status.Method = pass.InPlace, pass.InPlace
	p.Do(pass.StopInPlace{UID: pod.UID, Grace: grace, Sidecars: pod.Sidecars})
	if pod.state >= stopping {
		pod.host.move = moveNeedless
		return
	}
	pod.state, pod.GraceEnds, pod.Granted = stopping, p.Now.Add(grace), grace
	pod.status.Asked, pod.status.Grace, pod.status.Blocker = p.Now, grace, ""
	pod.tell(p, pass.NoteAsked, fmt.Sprintf("is stopped in place, with %s of grace", grace))
}

func (d *Drainer) stoppedInPlace(p *pass.Pass, pod *pod, e pass.StoppedInPlace) {
	if pod.requests.method != pass.InPlace || pod.state >= exited {
		return
	}
	status := &pod.status
	status.Hook, status.HookDetail = e.Hook, e.HookDetail
	if e.Hook == pass.HookFailed || e.Hook == pass.HookTimedOut {
		p.Add(pass.Note{Kind: pass.NoteWaiting, Pod: new(*status), Warning: true, Code: problem.HookFailed,
			Text: fmt.Sprintf("%s is stopped although its preStop hook did not succeed: %s", pod.ID(), e.HookDetail)})
	}
	if e.Failure.Code != "" {
		pod.state, status.Unconfirmed, status.Blocker = unconfirmed, true, e.Failure.Text
		p.Add(pass.Note{Kind: pass.NoteUnconfirmed, Pod: new(*status), Warning: true, Code: e.Failure.Code, Text: pod.ID() + " is unconfirmed: " + e.Failure.String()})
		if pod.host.present && pod.HasVolumes() {
			pod.host.mounts = mountsStuck
		}
		return
	}
	status.Killed, status.ExitCode, status.HasExitCode = e.Killed, e.ExitCode, e.HasExitCode
	pod.toExited(p)
	if pod.HasVolumes() {
		pod.host.mounts = mountsLeaving
		p.Do(pass.Unmount{UID: pod.UID, Until: when.Earlier(p.Now.Add(unmountPatience), d.run.release())})
	}
}

func (pod *pod) unmounted(p *pass.Pass, e pass.Unmounted) {
	if pod.host.mounts != mountsLeaving {
		return
	}
	pod.host.mounts = mountsNone
	if failure := e.Failure; failure.Code != "" {
		pod.host.mounts, failure.Text = mountsStuck, pod.ID()+" keeps a volume mounted: "+failure.Text
		p.Warn(pass.NoteWaiting, failure)
	}
}

// moveStopped evicts the workloads that were stopped in place for want of an API
// server, now that it is back, so that their controllers start them elsewhere.
func (d *Drainer) moveStopped(p *pass.Pass, in input) {
	if d.run.inPlace.why != whyLost || !in.view.Listed || !in.marks.Cordoned {
		return
	}
	for _, pod := range d.pods.live {
		// The last tier has the pods that must not be evicted.
		movable := !pod.PerNode() && !pod.Unmanaged() && !pod.host.objectless && pod.status.Tier != plan.Network
		if movable && pod.requests.method == pass.InPlace && pod.host.move == moveWanted {
			pod.host.move = moveUnderWay
			p.Do(pass.Stop{UID: pod.UID, Namespace: pod.Namespace, Name: pod.Name, Grace: pod.status.Grace})
		}
	}
}

func (pod *pod) moved(p *pass.Pass, answer pass.Answer) {
	pod.host.move = moveNeedless
	if answer.Kind == pass.Accepted {
		pod.tell(p, pass.NoteCause, "is evicted now that the API server is back, so that it starts elsewhere")
	} else {
		pod.tell(p, pass.NoteCause, "stays here until the boot, since it could not be evicted: "+explain(pod, answer))
	}
}
