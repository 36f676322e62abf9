package sim

import (
	"context"
	"slices"
	"time"

	"bowout/agent/engine/pass"
)

// attachVolume gives a pod a claim, whose volume the kubelet lists as in use.
func (w *world) attachVolume(p *pod) {
	p.Claims, p.volume = []string{"data-" + p.Name}, "kubernetes.io/csi/disk^"+p.UID
	p.mounted, p.neverUnmounts = true, w.chance(0.1)
	w.node.VolumesInUse = append(w.node.VolumesInUse, p.volume)
}

// unmount releases the volume of a pod that is gone. The kubelet retries while
// the CSI plugin is not running.
func (w *world) unmount(p *pod) {
	plugins := slices.DeleteFunc(slices.Clone(w.pods), func(p *pod) bool { return !p.csi })
	pluginDown := len(plugins) > 0 && !slices.ContainsFunc(plugins, func(p *pod) bool { return !p.gone })
	if pluginDown || !w.host.up || w.api.down || !w.kubelet.works() || p.neverUnmounts && p.mounted {
		w.after(2*time.Second, func() { w.unmount(p) })
		return
	}
	p.mounted = false
	w.logf("the volume of %s is unmounted", p.Name)
	w.node.VolumesInUse = slices.DeleteFunc(slices.Clone(w.node.VolumesInUse), func(name string) bool { return name == p.volume })
	w.node.changed(w)
}

func (p *process) ResolveVolumes(ctx context.Context, lookup pass.ResolveVolumes) pass.VolumesResolved {
	unknown := pass.VolumesResolved{UID: lookup.UID, Unknown: len(lookup.Claims)}
	return request(ctx, p, "volumes"+lookup.UID, nil, func() pass.VolumesResolved {
		owner := p.w.pod(lookup.UID)
		if owner.gone && p.w.api.kubelet && p.isAgent() {
			return unknown // a kubelet may read a claim only while its pod exists
		}
		if owner.local {
			return pass.VolumesResolved{UID: lookup.UID, Local: true}
		}
		return pass.VolumesResolved{UID: lookup.UID, Volumes: []string{owner.volume}}
	}, func(pass.AnswerKind) pass.VolumesResolved { return unknown })
}
