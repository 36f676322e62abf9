package gate

import "bowout/internal/tier"

// volumes keeps storage servers, CSI plugins and the network, and then the host,
// until the volumes of stopped pods are unmounted.
func volumes(f Facts, s Step) wait {
	// The kubelet's own shutdown would kill app-support pods that waited.
	serves := s.Tier == tier.AppSupport && !f.KubeletShutdown || s.Tier >= tier.NodeCritical
	if f.VolumesBusy && (s.Point == BeforeTier && serves || s.Point == BeforeEnd) {
		return wait{reason: "volumes to be unmounted", latest: s.LatestStart[s.Tier]}
	}
	return wait{}
}
