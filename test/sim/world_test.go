package sim

import (
	"fmt"
	"math/rand/v2"
	"time"

	"bowout/agent/engine"
	"bowout/agent/engine/cause"
	"bowout/agent/engine/plan"
	"bowout/agent/model"
)

const nodeName = "worker-1"

// world is one node with its cluster, host and cloud.
type world struct {
	scheduler
	options engine.Options
	api     api
	node    node
	host    host
	cloud   cloud
	memory  memory
	kubelet kubelet
	hooks   hooks
	pods    []*pod
	budgets []*budget
	// agent is nil while none runs. processes also has the commands.
	agent     *process
	processes []*process
	commands  int

	// outageInHook is true if the API server goes soon after the first signal.
	outageInHook bool

	history history
	seen    map[string]bool
	// broken describes the first promise that was broken.
	broken string
}

func newWorld(seed uint64, trace bool) *world {
	w := &world{seen: map[string]bool{}}
	w.rand, w.began, w.tracing, w.wake = rand.New(rand.NewPCG(seed, 0)), time.Now(), trace, make(chan struct{}, 1)
	w.options = engine.Options{
		Window:     time.Duration(oneOf(&w.scheduler, 5, 12, 20, 30, 45, 60, 90)) * time.Second,
		Policy:     plan.Policy{Budgets: oneOf(&w.scheduler, model.UntilDeadline, model.UntilDeadline, model.UntilDeadline, model.Always, model.Ignore)},
		Conditions: []cause.ConditionRule{{Type: "KernelDeadlock", Status: "True", For: oneOf(&w.scheduler, 0, 2*time.Second)}},
	}
	w.options.Policy.InPlace = oneOf(&w.scheduler, plan.InPlaceAuto, plan.InPlaceAuto, plan.InPlaceAuto, plan.InPlaceAlways, plan.InPlaceNever)
	w.options.Policy.Handover = oneOf(&w.scheduler, 0, 5*time.Second, plan.LongestPause, plan.LongestPause)
	w.options.Policy.AutoHandover = w.options.Policy.Handover == plan.LongestPause && w.chance(0.7)
	w.kubelet.hasWay = w.chance(0.6)
	w.kubelet.costs, w.kubelet.old = model.KubeletCosts{API: w.chance(0.2), Hooks: w.chance(0.1)}, w.chance(0.3)
	w.options.Policy.Unmanaged = oneOf(&w.scheduler, plan.KeepPods, plan.KeepPods, plan.KeepPods, plan.EvictPods)
	w.options.Policy.EmptyDir = oneOf(&w.scheduler, plan.EvictPods, plan.KeepPods)
	w.options.ClearDeadPods = w.chance(0.5)
	if w.chance(0.25) {
		w.options.Policy.Settle, w.options.Policy.MinHold = w.between(0, 20), w.between(0, 40)
	} else if w.chance(0.6) {
		w.options.Policy.MinHold, w.options.Policy.AutoMinHold = plan.AutoMinHold, true
	}
	w.api = api{kubelet: w.chance(0.5), onlyNode: w.chance(0.1), sealPolicy: w.chance(0.5), labelsForbidden: w.chance(0.07), latency: 0.03}
	w.api.balanced = w.chance(0.3)
	w.api.recordForbidden, w.api.skew = w.chance(0.04), oneOf(&w.scheduler, 0, 0, 0, -time.Minute, time.Minute)
	w.history.labelsWereForbidden = w.api.labelsForbidden || w.api.recordForbidden
	w.node.register(w)
	w.drawPods()
	if w.chance(0.05) {
		w.aimOutageAtHook()
	} else if !w.mayTakeOver() && w.options.Window >= 30*time.Second && w.chance(0.3) {
		// Only a short grace in a long window lets a drain give up on a pod before the deadline.
		p := w.addPod("app")
		p.Grace, p.reportsExit, p.budget = 2*time.Second, false, nil
	}
	w.logf("window %s, policy %+v, api %+v, kubelet %+v", w.options.Window, w.options.Policy, w.api, w.kubelet)
	return w
}

// aimOutageAtHook sets up what chance all but never does: an API server that goes during a long preStop hook, with time to spare.
func (w *world) aimOutageAtHook() {
	w.outageInHook, w.kubelet.hasWay = true, true
	w.options.Window, w.options.Policy.InPlace = 90*time.Second, plan.InPlaceAuto
	for _, p := range w.pods {
		p.Grace = min(p.Grace, 10*time.Second)
	}
	p := w.addPod("app")
	p.PreStopSleep = 0
	p.HasPreStop, p.Grace, p.stopTime, p.budget = true, 50*time.Second, 40*time.Second, nil
}

// run runs a minute or two of causes and faults, and then gives the node time to recover.
func (w *world) run() {
	w.boot(false)
	w.drawCauses()
	w.drawOperator()
	w.drawFaults()
	w.runFor(60*time.Second, func() bool { return w.broken != "" })

	w.logf("all causes and faults end")
	w.api.errors, w.api.latency, w.api.labelsForbidden, w.api.recordForbidden = 0, 0.03, false, false
	w.cloud.setFailing(w, false)
	w.hangKubelet(false)
	w.node.setCondition(w, "False")
	w.cloud.withdraw(w)
	w.runFor(5*time.Minute, func() bool { return w.broken != "" || w.host.steady() && w.commands == 0 && !w.api.down })
	w.node.release(w)
	w.restoreManualDrain()
	w.after(5*time.Minute, func() { w.node.set(w, "Ready", "True") }) // a kubelet renews a status that has not changed
	w.runFor(10*time.Minute, func() bool { return w.broken != "" })
	w.checkBackInService()
	w.checkKeptAreBack()
	w.checkHooksAtEnd()

	w.finish()
}

func (w *world) finish() {
	w.steps = nil // a run that a broken promise cut short would go on to start processes
	for _, p := range w.processes {
		p.kill()
	}
	w.runFor(time.Minute, func() bool { return false })
}

func (w *world) drawCauses() {
	if w.chance(0.75) {
		at := w.between(1, 25)
		w.after(at, w.shutDown)
		if w.chance(0.3) {
			w.after(at+w.between(0, 6), w.cancelShutdown)
			// A boot starts the kubelet, so only a host that stays up shows one that is left stopped.
			if w.chance(0.6) {
				w.after(at+w.between(6, 20), w.shutDown)
			}
		}
	}
	if w.chance(0.35) {
		at := w.between(1, 25)
		w.after(at, func() { w.cloud.announce(w) })
		if w.chance(0.3) {
			w.after(at+w.between(0, 15), func() { w.cloud.withdraw(w) })
		}
	}
	for at := time.Duration(0); w.chance(0.35) && at < 35*time.Second; {
		at += w.between(1, 12)
		w.after(at, func() { w.node.setCondition(w, "True") })
		at += w.between(0, 12)
		next := oneOf(&w.scheduler, "False", "False", "Unknown")
		w.after(at, func() { w.node.setCondition(w, next) })
	}
}

func (w *world) drawFaults() {
	for w.chance(0.3) {
		w.after(w.between(1, 45), w.crash)
	}
	if w.chance(0.15) {
		at := w.between(0, 30)
		w.after(at, func() { w.cloud.setFailing(w, true) })
		w.after(at+w.between(0, 20), func() { w.cloud.setFailing(w, false) })
	}
	if w.chance(0.2) {
		at := w.between(0, 25)
		w.after(oneOf(&w.scheduler, 0, at), func() { w.hangKubelet(true) })
		if w.chance(0.3) {
			w.after(at+w.between(0, 20), func() { w.hangKubelet(false) })
		}
	}
	if w.history.healthyAPI = w.chance(0.55) && !w.outageInHook; w.history.healthyAPI || w.outageInHook {
		return
	}
	w.api.errors, w.api.latency = oneOf(&w.scheduler, 0, 0.1, 0.4), oneOf(&w.scheduler, 0.03, 0.3, 3)
	for at := time.Duration(0); w.chance(0.6) && at < 25*time.Second; {
		at += w.between(0, 25)
		w.after(at, func() { w.setAPIDown(true) })
		at += w.between(0, 30)
		w.after(at, func() { w.setAPIDown(false) })
	}
}

// see records that the run has reached a case that some seed must reach.
func (w *world) see(what string, happened bool) {
	if happened {
		w.seen[what] = true
	}
}

func (w *world) fail(promise int, format string, args ...any) {
	w.breakRule(fmt.Sprint("promise ", promise), format, args...)
}

func (w *world) breakRule(rule, format string, args ...any) {
	if w.broken == "" {
		w.broken = fmt.Sprintf("%s is broken at %.3f s: ", rule, time.Since(w.began).Seconds()) + fmt.Sprintf(format, args...)
		w.logf("%s", w.broken)
	}
}
