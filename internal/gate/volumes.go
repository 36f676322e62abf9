package gate

import "bowout/internal/tier"

// volumes keeps every tier after the workloads, and then the host, until the volumes of
// stopped pods are unmounted. Any pod of those tiers may be what serves one.
func volumes(f Facts, s Step) wait {
	// The kubelet's own shutdown would kill app-support pods that waited.
	serves := s.Tier == tier.AppSupport && !f.KubeletShutdown || s.Tier > tier.AppSupport
	if f.VolumesBusy && (s.Point == BeforeTier && serves || s.Point == BeforeEnd && f.LosesVolumes) {
		return wait{reason: "volumes to be unmounted", latest: s.LatestStart[s.Tier]}
	}
	return wait{}
}
