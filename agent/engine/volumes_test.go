package engine_test

import (
	"fmt"
	"testing"
	"time"

	"bowout/agent/engine"
	"bowout/agent/engine/cause"
	"bowout/agent/engine/pass"
	"bowout/agent/model"
)

func TestTheCSIPluginStaysUntilTheVolumesOfStoppedPodsAreFree(t *testing.T) {
	for name, resolve := range map[string]bool{"claims resolved": true, "claims unreadable": false} {
		t.Run(name, func(t *testing.T) {
			db, stays := app("db"), daemon("stays")
			db.Claims, stays.Claims = []string{"data"}, []string{"cache"}
			stays.Labels = map[string]string{"app.kubernetes.io/name": "bowout"}
			r := newRig(t, engine.Options{}, db, stays, daemon("disks", "/var/lib/kubelet/plugins_registry"))
			r.changeNode(func(n *model.Node) { n.VolumesInUse = []string{"data", "cache"} })
			for _, ask := range take[pass.ResolveVolumes](r) {
				if resolve {
					r.send(pass.VolumesResolved{UID: ask.UID, Volumes: ask.Claims})
				}
			}
			r.shutDown(time.Minute)
			r.exit(r.wantStops("db"))
			r.pass(8 * s)
			r.wantStops("")
			r.changeNode(func(n *model.Node) { n.VolumesInUse = []string{"cache"} })
			r.exit(r.wantStops("disks"))
			r.want(r.released(), "a release although a pod that stays has a volume")
		})
	}
}

// claiming gives a pod one claim, of its own name.
func claiming(p *model.Pod) *model.Pod {
	p.Claims = []string{p.Name}
	return p
}

func (r *rig) mount(volumes ...string) {
	r.changeNode(func(n *model.Node) { n.VolumesInUse = volumes })
}

// resolve binds each claim that was asked about to a volume of the same name.
func (r *rig) resolve() {
	for _, ask := range take[pass.ResolveVolumes](r) {
		r.send(pass.VolumesResolved{UID: ask.UID, Volumes: ask.Claims})
	}
}

func TestClaimsAreLookedUpOnceAndByACommandOnlyWhereVolumesAreInUse(t *testing.T) {
	r := newRig(t, engine.Options{}, claiming(app("db")), app("web"), claiming(dead("done")))
	lookUps := func() int { return len(take[pass.ResolveVolumes](r)) }
	r.send()
	wantEqual(r, "one, for the running pod", lookUps(), 1)
	r.command(cause.ManualDrain{})
	wantEqual(r, "none by a command with no volume in use", lookUps(), 0)
	r.mount("db")
	wantEqual(r, "one by a command", lookUps(), 1)
	r.send(pass.VolumesResolved{UID: "a pod that has gone"})
}

func TestAClaimThatLedNowhereIsLookedUpAgainWhenItsPodBecomesReady(t *testing.T) {
	r := newRig(t, engine.Options{}, claiming(app("db")))
	r.mount("db")
	take[pass.ResolveVolumes](r)
	becomeReady := func() int {
		r.send(r.changePod("db", func(p *model.Pod) { p.Ready = false }))
		r.send(r.changePod("db", func(p *model.Pod) { p.Ready = true }))
		return len(take[pass.ResolveVolumes](r))
	}
	wantEqual(r, "no look-up while one is under way", becomeReady(), 0)
	r.send(pass.VolumesResolved{UID: "db", Unknown: 1})
	r.connect()
	wantEqual(r, "none while nothing changes", len(take[pass.ResolveVolumes](r)), 0)
	wantEqual(r, "a look-up", becomeReady(), 1)
	r.send(pass.VolumesResolved{UID: "db", Volumes: []string{"db"}})
	wantEqual(r, "none once the volume is known", becomeReady(), 0)
}

func TestTheReleaseWaitsOnlyForVolumesThatStoppedPodsGiveUp(t *testing.T) {
	stays := func(claim string) *model.Pod {
		return with(app("stays"), func(p *model.Pod) { tier("skip")(p); p.Claims = []string{claim} })
	}
	for name, c := range map[string]struct {
		other   *model.Pod
		mounted string
		waits   bool
	}{
		"its own":                         {app("web"), "db", true},
		"one that no pod ever claimed":    {app("web"), "stray", false},
		"one shared with a pod that runs": {stays("db"), "db", false},
		"or that is left to terminate":    {with(stays("own"), func(p *model.Pod) { p.GraceEnds = time.Unix(2e9, 0) }), "own", false},
		"one shared with a finished pod":  {with(dead("done"), func(p *model.Pod) { p.Claims = []string{"db"} }), "db", true},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, engine.Options{}, claiming(app("db")), c.other)
			r.mount(c.mounted)
			r.resolve()
			r.shutDown(time.Minute)
			r.exit(take[pass.Stop](r))
			r.want(r.released() != c.waits, fmt.Sprint("a wait: ", c.waits))
			if c.waits {
				r.send()
				r.wantPhase(pass.PhaseDraining, "volumes")
				r.pass(time.Minute)
				r.wantPhase(pass.PhaseDrained, "")
				wantEqual(r, "one note of the wait, and the volume named at the deadline", r.noted(pass.NoteWaiting), 1)
				r.want(r.told("in use: db"), "one note of the wait, and the volume named at the deadline")
			}
		})
	}
}

func TestVolumesOfPodsThatAnEarlierDrainStoppedAreWaitedFor(t *testing.T) {
	for name, crash := range map[string]bool{"a condition's": false, "a dead agent's": true} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, watching(0), claiming(app("db")))
			r.mount("db")
			r.resolve()
			r.setCondition("A", "True")
			r.exit(r.wantStops("db"))
			r.wantPhase(pass.PhaseDrained, "")
			if shutdown := r.shutDown(time.Minute); crash {
				r.restart(shutdown)
			}
			r.wantPhase(pass.PhaseDraining, "volumes")
			r.mount()
			r.want(r.released(), "a release")
		})
	}
}

func TestTheVolumeOfAnUnconfirmedPodIsStillWaitedFor(t *testing.T) {
	r := newRig(t, engine.Options{}, claiming(app("db")))
	r.mount("db")
	r.resolve()
	r.shutDown(time.Minute)
	r.accept(r.wantStops("db"))
	r.pass(30 * s)
	r.wantPhase(pass.PhaseDraining, "volumes")
}

func TestAtMostFourLookUpsAreUnderWay(t *testing.T) {
	pods := apps(6)
	for _, p := range pods {
		claiming(p)
	}
	r := newRig(t, engine.Options{}, pods...)
	r.mount("app-0")
	asked := take[pass.ResolveVolumes](r)
	wantEqual(r, "four look-ups", len(asked), 4)
	r.send(pass.VolumesResolved{UID: asked[0].UID})
	wantEqual(r, "one more for an answer", len(take[pass.ResolveVolumes](r)), 1)
}
