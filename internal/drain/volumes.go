package drain

import (
	"slices"

	"bowout/agent/plan"
	"bowout/internal/pass"
)

// mostLookUps bounds the look-ups under way, so that a fleet of agents that start together is no burden.
const mostLookUps = 4

// volumes is what is known of the volumes behind a pod's claims.
type volumes struct {
	// resolved is true once any look-up has been answered, and current until another is needed.
	resolved, current bool
	names             []string
	// unknown counts the claims that led nowhere.
	unknown int
}

// retry has claims looked up again if some led nowhere, as an unbound one does.
func (v *volumes) retry() {
	if v.unknown > 0 {
		v.current = false
	}
}

// lookUpVolumes follows claims to their volumes ahead of any drain: a kubelet's
// credentials can read them only while the pod exists.
func (d *Drainer) lookUpVolumes(p *pass.Pass, in input) {
	needed := !d.options.Command || in.demand.Daemons
	if !needed || len(volumesInUse(in.view)) == 0 {
		return
	}
	for _, pod := range d.pods.live {
		wanted := len(pod.Claims) > 0 && !pod.volumes.current && !pod.Finished
		if wanted && !d.lookUps[pod.UID] && len(d.lookUps) < mostLookUps {
			d.lookUps[pod.UID] = true
			p.Do(pass.ResolveVolumes{UID: pod.UID, Namespace: pod.Namespace, Claims: pod.Claims})
		}
	}
}

func (d *Drainer) resolved(e pass.VolumesResolved) {
	delete(d.lookUps, e.UID)
	if pod := d.pods.byUID[e.UID]; pod != nil {
		pod.volumes = volumes{resolved: true, current: true, names: e.Volumes, unknown: e.Unknown}
	}
}

func volumesInUse(view pass.View) []string {
	if view.Node == nil {
		return nil
	}
	return view.Node.VolumesInUse
}

func (pod *pod) unknownVolumes() int {
	if pod.volumes.resolved {
		return pod.volumes.unknown
	}
	return len(pod.Claims)
}

// busyVolumes lists the volumes that stopped pods have not given up yet.
func (d *Drainer) busyVolumes(view pass.View) []string {
	if d.run.inPlace.kubeletStopped() {
		return d.pods.withMounts(mountsLeaving) // nothing updates the Node any more
	}
	inUse := volumesInUse(view)
	if len(inUse) == 0 {
		return nil
	}
	stopped, needed := map[string]bool{}, map[string]bool{}
	// A pod that was stopped before this run, or whose claims led nowhere, has volumes
	// with no known name. Any volume that no running pod accounts for may be one of those.
	guess, spare := d.run.cordonedBefore, 0
	for _, pod := range slices.Concat(d.pods.live, d.pods.exited) {
		into := needed
		switch {
		case pod.state == gone || pod.Terminating() && pod.status.Verdict != plan.Leave:
			into, guess = stopped, guess || pod.unknownVolumes() > 0
		case pod.Finished:
			continue
		default:
			spare += pod.unknownVolumes()
		}
		for _, name := range pod.volumes.names {
			into[name] = true
		}
	}
	var busy, unexplained []string
	for _, name := range inUse {
		switch {
		case needed[name]:
		case stopped[name]:
			busy = append(busy, name)
		default:
			unexplained = append(unexplained, name)
		}
	}
	if guess && len(unexplained) > spare {
		busy = append(busy, unexplained...)
	}
	return busy
}
