package sim

import (
	"context"
	"fmt"
	"slices"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/model"
)

// pod is a pod object, and the real state of its containers.
type pod struct {
	model.Pod
	// tier and exempt are what the pod was built to be, independently of the planner.
	tier   model.Tier
	exempt bool
	held   bool
	budget *budget
	csi    bool
	// volume is the name under which the Node lists the pod's volume, if it has one.
	volume string
	// mounted is true while that is really mounted. One that neverUnmounts is, until a boot.
	mounted, neverUnmounts, unmountFailed bool
	// bare has no controller. hasData has an emptyDir on disk, which precious also asks to keep.
	bare, hasData, precious bool
	// storage serves other pods' volumes, and local has a volume that is a disk of this node.
	storage, local bool
	// dead had finished before the run.
	dead bool
	// clearable is a dead pod that clear-dead-pods should delete.
	clearable bool
	// refusal is the answer to every eviction, if one is set. A delete still works.
	refusal pass.AnswerKind
	traffic
	// dryRun is true if a webhook makes every eviction of the pod a dry run.
	dryRun bool
	// late is true if the pod landed after a drain had finished.
	late bool
	// stopTime is how long the containers take to exit. reportsExit is false if the kubelet never confirms it.
	stopTime    time.Duration
	reportsExit bool

	run *containers
	// everStopped is true once an agent has stopped it in place. evictedForReboot is true if it was evicted during a shutdown.
	everStopped, evictedForReboot bool
	// unhealthy is true while its budget counts it as not Ready.
	unhealthy bool

	replacement, replaced bool
	replaces              *pod
	// sentAt is when the last request to stop it was sent, and asked when one took effect.
	sentAt, asked time.Time
	stoppedBy     *process
	// shortened is true if a second request has named a shorter grace.
	shortened bool
	// overridden is true once the agent has reported an override.
	overridden bool
	// beatBudget is true if it was deleted while its budget was closed. onGone lets that recover.
	beatBudget bool
	onGone     func()
	gone       bool
}

func (p *pod) servesVolumes() bool { return p.csi || p.storage || p.SharesMounts }

type budget struct {
	name    string
	allowed int
	// recoveryTime is how long a replacement takes to be ready elsewhere, or 0 if none ever is.
	recoveryTime time.Duration
	deleted      bool
}

func (w *world) drawPods() {
	for i := range w.rand.IntN(3) {
		w.budgets = append(w.budgets, &budget{name: fmt.Sprint("budget-", i), allowed: oneOf(&w.scheduler, 0, 0, 1, 1, 2),
			recoveryTime: oneOf(&w.scheduler, 0, time.Second, 6*time.Second)})
	}
	var kinds []string
	if w.chance(0.25) {
		kinds = append(kinds, "stateful", "csi")
	}
	for range w.rand.IntN(10) {
		kinds = append(kinds, oneOf(&w.scheduler, "app", "app", "app", "app", "stateful", "dns", "tolerant", "logs", "logs", "csi", "cni", "cni",
			"mirror", "skipped", "bowout", "elsewhere", "finished", "bare", "batch", "dead", "dead-job", "denied", "closing",
			"migrating", "dry-run", "mount", "mesh", "job", "job", "notebook", "scratch", "precious", "memory", "pinned", "local", "storage"))
	}
	if len(w.budgets) > 0 && w.chance(0.1) {
		kinds = append(kinds, "member", "member", "member")
	}
	if slices.Contains(kinds, "mesh") {
		kinds = append(kinds, "cni")
	}
	for _, kind := range kinds {
		w.addPod(kind)
	}
	if w.chance(0.25) {
		w.addReplicas()
	}
}

// addReplicas adds a Deployment or a StatefulSet whose budget lets its pods go one or two at a time.
func (w *world) addReplicas() {
	b := &budget{name: "replicas", allowed: oneOf(&w.scheduler, 1, 1, 2), recoveryTime: w.between(0.5, 15)}
	w.budgets = append(w.budgets, b)
	first := w.addPod("app")
	first.budget, first.sole, first.reportsExit, first.Owner.Kind = b, false, true, oneOf(&w.scheduler, "ReplicaSet", "StatefulSet")
	first.replacedIn, first.Grace = b.recoveryTime, oneOf(&w.scheduler, 10*time.Second, 30*time.Second)
	for range 1 + w.rand.IntN(9) {
		p := new(*first)
		p.UID, p.Name, p.run = fmt.Sprint("uid-", len(w.pods)), fmt.Sprint("replica-", len(w.pods)), &containers{}
		w.pods = append(w.pods, p)
	}
	w.logf("replicas of %s, a %s: grace %s, %+v, %+v", first.Name, first.Owner.Kind, first.Grace, first.traffic, *b)
}

func (w *world) addPod(kind string) *pod {
	i := len(w.pods)
	p := &pod{stopTime: w.between(0, 8), reportsExit: !w.chance(0.1), traffic: w.drawTraffic(), run: &containers{}}
	p.Pod = model.Pod{UID: fmt.Sprint("uid-", i), Namespace: "default", Node: nodeName, Ready: true, Created: w.began.Add(-time.Hour),
		Grace: time.Duration(oneOf(&w.scheduler, 0, 2, 5, 10, 30, 3600)) * time.Second,
		Owner: model.Owner{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: fmt.Sprint("owner-", i), UID: fmt.Sprint("owner-", i)}}
	p.Name = fmt.Sprint(kind, "-", i)
	p.HasPreStop, p.Generation = w.chance(0.3), 1
	if p.HasPreStop && w.chance(0.3) {
		p.stopTime = w.between(20, 50) // its hook outlasts the wait for a silent API server
	}
	if p.HasPreStop && w.chance(0.5) {
		p.PreStopSleep = p.stopTime / 2
	}
	if !w.kubelet.old {
		p.ObservedGeneration = 1
	}
	p.setKind(kind)
	p.dead, p.Ready = p.Finished, !p.Finished
	if kind == "stateful" || kind == "notebook" && w.chance(0.5) {
		w.attachVolume(p)
	}
	if kind == "member" {
		p.budget = w.budgets[0]
	} else if len(w.budgets) > 0 && !p.PerNode() && !p.late && !p.dead && p.refusal == "" && w.chance(0.5) {
		p.budget = oneOf(&w.scheduler, w.budgets...)
	}
	w.pods = append(w.pods, p)
	w.logf("pod %s: grace %s, stops in %s, hook %t, reports %t, budget %v, %+v", p.Name, p.Grace, p.stopTime, p.HasPreStop, p.reportsExit, p.budget, p.traffic)
	return p
}

// landLatePod puts a pod that names its node on a node that is already drained.
func (w *world) landLatePod() {
	if !w.host.up || w.api.down || !w.node.Marks.Cordoned || w.kubelet.stopped || w.kubelet.hung {
		return
	}
	p := w.addPod("late")
	p.Created = time.Now().Truncate(time.Second)
	w.broadcast(pass.PodSeen{Pod: new(p.Pod)})
}

// bindSibling binds a pod for which the scheduler had chosen this node before the cordon.
func (w *world) bindSibling(evicted *pod) {
	if w.host.up && !w.api.down && w.node.Marks.Cordoned && w.history.healthyAPI && !w.kubelet.stopped && !w.kubelet.hung {
		p := w.addPod("sibling")
		p.Owner = evicted.Owner
		w.see("sibling bound after the cordon", true)
		w.broadcast(pass.PodSeen{Pod: p.object(w)})
	}
}

// object is the pod as the API server gives it, with a deletion timestamp on that server's clock.
func (p *pod) object(w *world) *model.Pod {
	object := p.Pod
	if p.Terminating() {
		object.GraceEnds = object.GraceEnds.Add(w.api.skew)
	}
	return &object
}

func (p *pod) setKind(kind string) {
	unsafeToEvict := map[string]string{"cluster-autoscaler.kubernetes.io/safe-to-evict": "false"}
	switch kind {
	case "dns":
		p.tier, p.PriorityClass = model.AppSupport, "system-cluster-critical"
	case "tolerant":
		p.tier, p.IgnoresCordon = model.AppSupport, true
	case "logs":
		p.tier, p.Owner.Kind = model.Daemons, "DaemonSet"
	case "csi":
		p.csi = true
		p.tier, p.Owner.Kind, p.HostPaths = model.NodeCritical, "DaemonSet", []string{"/var/lib/kubelet/plugins_registry"}
	case "cni":
		p.tier, p.Owner.Kind, p.HostPaths, p.HostNetwork = model.Network, "DaemonSet", []string{"/etc/cni/net.d"}, true
	case "mirror":
		p.exempt, p.Annotations = true, map[string]string{"kubernetes.io/config.mirror": ""}
	case "skipped":
		p.exempt, p.HostNetwork, p.Labels = true, true, map[string]string{"bowout.dev/tier": "skip"}
	case "bowout":
		p.exempt, p.Owner.Kind, p.Labels = true, "DaemonSet", map[string]string{"app.kubernetes.io/name": "bowout"}
	case "elsewhere": // as if a server had ignored the selector
		p.exempt, p.Node = true, "worker-10"
	case "finished":
		p.exempt, p.Finished = true, true
	case "dead":
		p.exempt, p.clearable, p.Finished, p.KilledByShutdown = true, true, true, true
	case "dead-job":
		p.exempt, p.Finished, p.KilledByShutdown, p.Owner.Kind = true, true, true, "Job"
	case "denied": // by an admission webhook
		p.refusal = pass.Forbidden
	case "migrating":
		p.refusal = pass.Deferred
	case "dry-run":
		p.dryRun = true
	case "mount":
		p.tier, p.SharesMounts = model.NodeCritical, true
	case "mesh": // its tier depends on there being a real CNI, which is therefore added
		p.tier, p.Owner.Kind, p.HostPaths = model.NodeCritical, "DaemonSet", []string{"/opt/cni/bin"}
	case "closing":
		p.refusal, p.Namespace = pass.NamespaceTerminating, "closing"
	case "sibling":
		p.late = true
	case "late":
		p.tier, p.IgnoresCordon, p.late = model.AppSupport, true, true
	case "bare":
		p.bare, p.Owner, p.HostNetwork = true, model.Owner{}, true
	case "notebook":
		p.bare, p.hasData, p.Owner, p.EmptyDirs = true, true, model.Owner{}, []string{"work"}
	case "scratch":
		p.hasData, p.EmptyDirs = true, []string{"cache"}
	case "precious", "member":
		p.hasData, p.precious, p.EmptyDirs, p.Annotations = true, true, []string{"data"}, unsafeToEvict
	case "memory":
		p.EmptyDirs, p.MemoryDirs, p.Annotations = []string{"shm"}, []string{"shm"}, unsafeToEvict
	case "job":
		p.Owner.APIVersion, p.Owner.Kind, p.RestartPolicy = "batch/v1", "Job", "Never"
	case "pinned":
		p.Pinned = true
	case "local":
		p.local, p.Claims = true, []string{"disk-" + p.Name}
	case "storage":
		p.tier, p.storage, p.Labels = model.AppSupport, true, map[string]string{"app": "rook-ceph-osd"}
	case "batch":
		p.held, p.Annotations = true, map[string]string{"karpenter.sh/do-not-disrupt": "true"}
	}
}

func (w *world) pod(uid string) *pod {
	for _, p := range w.pods {
		if p.UID == uid {
			return p
		}
	}
	return nil
}

// stop is the API server's side of an eviction or a delete.
func (w *world) stop(by *process, stop pass.Stop) pass.Answer {
	p := w.pod(stop.UID)
	switch {
	case p == nil || p.gone:
		return pass.Answer{Kind: oneOf(&w.scheduler, pass.NotFound, pass.Replaced)}
	case p.Terminating():
		p.shortened = p.shortened || !stop.Confirm && !stop.DryRun && stop.Grace < p.Granted
		return pass.Answer{Kind: pass.Accepted}
	case stop.Confirm:
		return pass.Answer{Kind: pass.NotStopping}
	case p.dryRun && !stop.Delete:
		w.see("eviction made a dry run", true)
		return pass.Answer{Kind: pass.Accepted}
	case p.Finished && !stop.DryRun:
		w.see("dead pod cleared", true)
		w.removePod(p)
		return pass.Answer{Kind: pass.Accepted}
	case p.refusal != "" && !stop.Delete:
		w.see("eviction refused: "+string(p.refusal), true)
		return pass.Answer{Kind: p.refusal}
	case p.budget != nil && !stop.Delete && p.budget.allowed <= 0 && (!p.unhealthy || p.budget.allowed < 0):
		return pass.Answer{Kind: pass.BudgetClosed, Budget: p.budget.name, RetryAfter: oneOf(&w.scheduler, 0, 0, 0, 0, 10*time.Second, time.Hour)}
	case stop.DryRun:
		return w.room(by, p, stop)
	case p.budget != nil && !stop.Delete:
		if !p.unhealthy {
			w.adjust(p.budget, -1)
		}
		if b := p.budget; b.recoveryTime > 0 {
			if p.onGone = func() { w.after(b.recoveryTime, func() { w.adjust(b, 1) }) }; p.Owner.Kind != "StatefulSet" {
				p.onGone()
				p.onGone = nil
			}
		}
	}
	p.beatBudget = stop.Delete && p.budget != nil && p.budget.allowed <= 0
	w.logf("%s terminates, with %s of grace", p.Name, stop.Grace)
	w.see("late pod stopped", p.late)
	p.stoppedBy, p.evictedForReboot = by, w.host.shutdown != nil && !p.sentAt.Before(w.host.shutdown.Since)
	p.Generation++
	p.asked, p.Granted, p.GraceEnds = time.Now(), stop.Grace, time.Now().Add(stop.Grace)
	w.broadcast(pass.PodSeen{Pod: p.object(w)})
	if p.Owner.Kind == "ReplicaSet" && w.chance(0.03) {
		w.after(w.between(0, 2), func() { w.bindSibling(p) })
	}
	w.signal(p)
	return pass.Answer{Kind: pass.Accepted}
}

// room answers a dry run that has passed.
func (w *world) room(by *process, p *pod, stop pass.Stop) pass.Answer {
	answer := pass.Answer{Kind: pass.Accepted}
	by.passed[p.UID] = true
	switch {
	case !stop.AsksRoom || w.api.kubelet && by.isAgent():
	case p.budget == nil:
		answer.Room = pass.NoBudget
	default:
		answer.Room, answer.Budget = p.budget.allowed, p.budget.name
	}
	return answer
}

func (p *process) WritePod(ctx context.Context, write pass.WritePod) pass.Answer {
	w, pod := p.w, p.w.pod(write.UID)
	return request(ctx, p, "write"+write.UID+string(write.Change), func() { w.checkPodWrite(p, pod, write.Change) },
		func() pass.Answer { return w.writePod(pod, write.Change) }, w.failure)
}

// writePod is the API server's side of a write in the kubelet's place.
func (w *world) writePod(p *pod, change pass.PodChange) pass.Answer {
	if p.gone {
		return pass.Answer{Kind: pass.NotFound}
	}
	switch change {
	case pass.MarkNotReady:
		p.Ready = false
		w.broadcast(pass.PodSeen{Pod: p.object(w)})
		w.after(w.between(0, 0.1), func() { w.countHealthy(p) })
		w.after(10*time.Second, func() { w.syncPod(p) }) // a kubelet that runs puts that right
	case pass.MarkFailed:
		w.finishJobPod(p, false)
		p.Succeeded = false
		w.broadcast(pass.PodSeen{Pod: p.object(w)})
	case pass.RemoveObject:
		w.see("object removed by the agent", true)
		w.removePod(p)
	}
	return pass.Answer{Kind: pass.Accepted}
}

// countHealthy is the budget's controller taking in whether a pod is Ready.
func (w *world) countHealthy(p *pod) {
	if p.budget != nil && !p.Terminating() && p.unhealthy == p.Ready {
		p.unhealthy = !p.Ready
		w.adjust(p.budget, map[bool]int{true: 1, false: -1}[p.Ready])
	}
}

func (w *world) adjust(b *budget, by int) {
	b.allowed += by
	for _, p := range w.processes {
		if p.budgets != nil {
			p.deliver(pass.BudgetSeen{Namespace: "default", Name: b.name, Open: b.allowed > 0, Deleted: b.deleted})
		}
	}
}

func (w *world) deleteBudget(b *budget) {
	w.logf("%s is deleted", b.name)
	b.deleted = true
	for _, p := range w.pods {
		if p.budget == b {
			w.see("budget deleted in a drain", w.node.Marks.Cordoned && !p.Terminating())
			p.budget = nil
		}
	}
	w.adjust(b, 0)
}

func (w *world) removePod(p *pod) {
	w.logf("%s is gone", p.Name)
	p.gone = true
	if p.onGone != nil {
		p.onGone()
	}
	if p.Terminating() && p.run.killed && !w.kubelet.stopped {
		p.Killed = true
		w.broadcast(pass.PodSeen{Pod: p.object(w)})
	}
	w.broadcast(pass.PodGone{UID: p.UID})
	if p.volume != "" {
		w.after(w.between(0, 5), func() { w.unmount(p) })
	}
	w.recreatePods()
}

// recreatePods models the controllers whose pods tolerate a cordon.
func (w *world) recreatePods() {
	marks := w.node.Marks
	if marks.Tainted || w.api.sealPolicy && marks.Seal != "" && marks.Seal == w.node.BootID {
		return
	}
	for _, old := range w.pods {
		if !old.gone || old.replaced || !old.PerNode() && !old.IgnoresCordon {
			continue
		}
		old.replaced = true
		p := &pod{Pod: old.Pod, tier: old.tier, csi: old.csi, stopTime: old.stopTime, reportsExit: old.reportsExit, replacement: true, replaces: old, run: &containers{}}
		p.UID, p.Name, p.Created = old.UID+"r", old.Name+"r", time.Now().Add(w.api.skew).Truncate(time.Second)
		p.GraceEnds, p.Granted, p.Killed, p.Pending, p.Ready, p.Generation, p.ObservedGeneration = time.Time{}, 0, false, true, false, 1, 0
		w.pods = append(w.pods, p)
		w.logf("%s arrives", p.Name)
		w.broadcast(pass.PodSeen{Pod: new(p.Pod)})
		w.after(w.between(0, 1), func() { w.syncPod(p) })
	}
}
