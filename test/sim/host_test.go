package sim

import (
	"fmt"
	"time"

	"bowout/agent"
	"bowout/agent/engine/pass"
	"bowout/agent/model"
)

// host is the machine and its logind. Unlike the real lock it has no timer of
// its own, so a shutdown proceeds only when the agent releases it.
type host struct {
	up              bool
	boots           int
	bootID          string
	kubeletReported bool
	shutdown        *pass.Shutdown
}

func (h *host) steady() bool { return h.up && h.kubeletReported && h.shutdown == nil }

func (w *world) boot(soft bool) {
	h := &w.host
	if h.boots++; !soft {
		h.bootID = fmt.Sprint("boot-", h.boots)
	}
	h.up, h.kubeletReported, h.shutdown = true, false, nil
	w.logf("the host boots as %s", h.bootID)
	w.history.bootedAt, w.history.soft = time.Now(), soft
	w.seen["notice listed after the boot"] = w.seen["notice listed after the boot"] || w.cloud.notice != nil
	w.startKubelet()
	w.startAgent()
	boot := h.boots
	var report func()
	report = func() {
		switch {
		case h.boots != boot || !h.up:
		case w.api.down:
			w.after(time.Second, report)
		default:
			w.logf("the kubelet reports Ready")
			h.kubeletReported, w.node.BootID = true, h.bootID
			w.node.set(w, "Ready", "True")
			w.syncPods()
		}
	}
	if boot == 1 {
		report()
	} else {
		w.after(w.between(0, 6), report)
	}
}

func (w *world) startAgent() {
	if !w.host.up || w.agent != nil {
		return
	}
	p, ctx := w.newProcess("agent")
	w.agent = p
	options := w.options
	options.BootID, options.Seed = w.host.bootID, w.rand.Uint64()
	go agent.Agent{Options: options, Cluster: p, Turns: slots{process: p}, Host: lock{p}, Memory: disk{p}, Runtime: runtimeHost{p}, Pauser: pauser{p}, Hooks: hookHost{p}, Reporter: p, FindCloud: func(string) agent.Cloud { return metadata{p} }}.Run(ctx)
}

func (w *world) crash() {
	if w.agent == nil {
		return
	}
	w.logf("the agent is killed")
	w.seen["crash in a shutdown"] = w.seen["crash in a shutdown"] || w.host.shutdown != nil
	w.history.crashedAt = time.Now()
	w.agent.kill()
	w.agent = nil
	w.after(250*time.Millisecond, w.startAgent)
}

func (w *world) tellHost() {
	if w.agent != nil && w.agent.host != nil {
		w.agent.host(pass.Host{Locked: true, Known: true, Shutdown: w.host.shutdown})
	}
}

func (w *world) shutDown() {
	if !w.host.up || w.host.shutdown != nil {
		return
	}
	shutdown := &pass.Shutdown{Action: "reboot", Since: time.Now(), Deadline: time.Now().Add(w.options.Window), PowerCut: w.kubelet.hasWay && w.chance(0.1)}
	w.logf("shutdown")
	w.host.shutdown = shutdown
	w.history.shutdowns++
	w.history.powerCut = w.history.powerCut || shutdown.PowerCut
	w.expectLabel(func() bool { return w.host.shutdown == shutdown })
	w.history.changedAt = time.Now()
	w.timeHooks(shutdown.Deadline, func() bool { return w.host.shutdown == shutdown })
	w.noteOverlaps()
	w.after(w.options.Window, func() {
		if w.host.shutdown == shutdown {
			w.fail(1, "the shutdown is still held at its deadline")
		}
	})
	w.tellHost()
	w.drawFaultsInShutdown()
}

// drawFaultsInShutdown aims faults at the time in which they do most harm. Chance alone seldom hits it.
func (w *world) drawFaultsInShutdown() {
	if !w.history.healthyAPI && w.host.boots == 1 && (w.outageInHook || w.chance(0.4)) {
		at := w.between(0, 4)
		w.after(at, func() { w.setAPIDown(true) })
		w.after(at+w.between(5, 30), func() { w.setAPIDown(false) })
	}
	if w.chance(0.1) {
		w.after(w.between(0, 20), w.cancelShutdown)
	}
}

func (w *world) cancelShutdown() {
	if w.host.shutdown != nil {
		w.logf("the shutdown is cancelled")
		w.host.shutdown, w.seen["cancelled shutdown"] = nil, true
		w.history.changedAt = time.Now()
		w.tellHost()
	}
}

func (w *world) releaseBy(by *process, at time.Time) {
	shutdown := w.host.shutdown
	w.after(max(0, time.Until(at)), func() {
		if shutdown == nil || w.host.shutdown != shutdown || by.dead {
			return
		}
		w.logf("released")
		w.checkRelease()
		w.checkInPlaceAtRelease()
		w.checkGatesAtRelease()
		w.goDown(w.chance(0.15))
	})
}

func (w *world) goDown(soft bool) {
	if w.agent != nil {
		w.agent.kill()
	}
	w.agent, w.host.up, w.host.shutdown = nil, false, nil
	for _, p := range w.pods {
		// A pod that was never signalled ends as it does in a plain reboot.
		if p.run.answer, p.mounted = nil, false; p.runs() {
			w.exit(p, p.run, true)
		}
	}
	w.seen["soft reboot"] = w.seen["soft reboot"] || soft
	w.after(w.between(2, 8), func() { w.boot(soft) })
}

func (w *world) noteOverlaps() {
	record, _ := model.ParseRecord(w.node.Marks.Record)
	if record == nil {
		return
	}
	for _, cause := range record.Causes {
		name := string(cause.Kind)
		if cause.Kind == model.Manual {
			name = "manual drain"
		}
		if w.host.shutdown != nil {
			w.seen[name+" and shutdown"] = true
		}
		if w.cloud.notice != nil {
			w.seen["notice and "+name] = true
		}
	}
}
