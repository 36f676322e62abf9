package drain

import (
	"cmp"
	"slices"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/model"
	"bowout/agent/when"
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
	local   bool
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
	// A local volume is never listed as in use, and matters only to the order of an agent's drain.
	if d.options.Command && len(volumesInUse(in.view)) == 0 {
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
		pod.volumes = volumes{resolved: true, current: true, names: e.Volumes, unknown: e.Unknown, local: e.Local}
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

// turnVolumeTimeout is how long a turn, which has no deadline, waits for an unmount. A dead mount takes the reboot.
const turnVolumeTimeout = 2 * time.Minute

// awaitVolumes reports whether stopped pods have volumes in use that are still waited for.
func (d *Drainer) awaitVolumes(p *pass.Pass, in input) bool {
	r := d.run
	r.volumesBusy = !in.demand.Blind && len(d.busyVolumes(in.view)) > 0
	if !r.volumesBusy || r.hard() || !slices.ContainsFunc(in.demand.Active, model.EndsInReboot) {
		return r.volumesBusy
	}
	lastStop := r.started
	for _, pod := range slices.Concat(d.pods.live, d.pods.exited) {
		lastStop = when.Later(lastStop, cmp.Or(pod.status.Exited, pod.GraceEnds))
	}
	return !p.DueOrWake(lastStop.Add(turnVolumeTimeout))
}

// busyVolumes names the volumes that stopped pods have not given up yet.
func (d *Drainer) busyVolumes(view pass.View) []string {
	if d.takeover.kubeletStopped() {
		return d.pods.withMounts(mountsLeaving) // nothing updates the Node any more
	}
	inUse := volumesInUse(view)
	// A CSI controller's replacement must first win a Lease, and until then nothing would detach.
	detaches := func(pod *pod) bool { return pod.Attacher && !pod.state.begun() && pod.status.Verdict != model.Leave }
	if view.Node != nil && slices.ContainsFunc(d.pods.live, detaches) {
		inUse = slices.Compact(slices.Sorted(slices.Values(slices.Concat(inUse, view.Node.VolumesAttached))))
	}
	inTurn := d.run.situation.Reboot && !d.run.hard()
	return d.volumesOf(inUse, func(pod *pod) bool {
		leftToTheReboot := inTurn && pod.state == unconfirmed
		return pod.state == gone || pod.Terminating() && pod.status.Verdict != model.Leave && !leftToTheReboot
	})
}

// unconfirmedVolumes names the volumes that may still be mounted as a drain ends.
func (d *Drainer) unconfirmedVolumes(view pass.View) []string {
	r := d.run
	names := slices.Concat(d.takeover.givenUp, d.pods.withMounts(mountsStuck))
	if r.gates.LosesVolumes && r.volumesBusy {
		names = append(names, d.busyVolumes(view)...)
	}
	return names
}

// volumesOf picks, from the volumes in use, those that only stopped pods had.
func (s *shared) volumesOf(inUse []string, isStopped func(*pod) bool) []string {
	if len(inUse) == 0 {
		return nil
	}
	stopped, needed := map[string]string{}, map[string]string{}
	// A pod that was stopped before this run, or whose claims led nowhere, has volumes
	// with no known name. Any volume that no running pod accounts for may be one of those.
	guess, spare := s.run.cordonedBefore, 0
	for _, pod := range slices.Concat(s.pods.live, s.pods.exited) {
		into := needed
		switch {
		case isStopped(pod):
			into, guess = stopped, guess || pod.unknownVolumes() > 0
		case pod.Finished:
			continue
		default:
			spare += pod.unknownVolumes()
		}
		for _, name := range pod.volumes.names {
			into[name] = pod.ID()
		}
	}
	var busy, unexplained []string
	for _, name := range inUse {
		switch {
		case needed[name] != "":
		case stopped[name] != "":
			busy = append(busy, name+" of "+stopped[name])
		default:
			unexplained = append(unexplained, name)
		}
	}
	if guess && len(unexplained) > spare {
		busy = append(busy, unexplained...)
	}
	return busy
}
