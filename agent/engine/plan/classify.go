package plan

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"bowout/agent/model"
)

// judge gives a pod its tier and verdict from the pod alone. Times, and what
// other pods need of it, come later.
func judge(pod *model.Pod, policy Policy, drain Drain, hostCNI bool, now time.Time) Entry {
	entry, inPlace := Entry{Pod: pod, Verdict: model.Evict}, drain.InPlace != ""
	entry.Tier, entry.Reason = naturalTier(pod)
	if entry.Tier == model.Network && !pod.HostNetwork && hostCNI {
		// A chained plugin's installer, like a mesh's, cannot be torn down without the real CNI.
		entry.Tier, entry.Reason = model.NodeCritical, "mounts a CNI directory, but runs on the pod network"
	}
	entry.placeShape(policy, drain)
	entry.budgets = budgetsOf(pod, policy)
	if drain.PowerCut {
		entry.budgets = model.Ignore
	}
	override, source := overrideOf(pod, policy.Rules)
	if named, ok := model.TierNamed(string(override)); ok {
		entry.Tier, entry.rank, entry.Reason, entry.tierOverridden = named, rankOrdinary, source, true
	} else if override == "" && source != "" {
		entry.Reason += "; " + source
	}
	hold, lapses := source, time.Time{}
	if override != overrideWait {
		hold, lapses = doNotDisrupt(pod, now)
	}
	// One that has data is kept, and so waited for too.
	if drain.Reboot && !drain.hard() && pod.OfJob() && !pod.HasData() && pod.Annotations[model.SafeToEvictKey] == "false" {
		hold, lapses = "a Job's, annotated "+model.SafeToEvictKey+"=false", time.Time{}
	}
	spared, kept := whySpared(pod, policy, override, source), whyKept(pod, policy, drain)
	if inPlace {
		entry.placeLast(spared)
	}
	// A stop in place leaves its rules, so that even a control plane or a static pod's node can do without it.
	stopsProxy := entry.proxyGoesFirst() && drain.Shutdown && drain.mayStopInPlace(policy)
	entry.Movable = spared == "" && kept == "" && !pod.Unmanaged() && entry.Tier != model.Network

	switch {
	case pod.Node != drain.Node:
		entry.leave("on another node")
	case pod.Mirror() && (!stopsProxy || drain.KubeletStopped): // from then the static pod itself is known
		entry.leave("mirror of a static pod")
	case pod.Static && !inPlace && !stopsProxy:
		entry.leave("static pod")
	case pod.IsBowout():
		entry.leave("bowout's own pod")
	case pod.PerNode() && model.AppName(pod) == "kured":
		entry.leave("kured's pod, whose replacement would uncordon the node and free kured's lock")
	case pod.Finished && (!pod.Terminating() || pod.Finalizing):
		entry.leave("already finished")
	case pod.Stopped:
		entry.leave("has no running container")
	case pod.Unconfirmed:
		entry.Verdict, entry.Reason = model.Unconfirmed, "the host has not confirmed that it stopped"
	case inPlace && !pod.Terminating():
		// A stop in place destroys nothing, so no pod is spared it.
	case inPlace && now.Before(drain.unconfirmedAt(pod)):
		entry.Verdict, entry.Reason = model.Wait, "already terminating"
	case inPlace:
		entry.Verdict, entry.Reason = model.Unconfirmed, "the host has not confirmed that it stopped"
	case pod.Replacement:
		entry.leave("replaces a pod that was already evicted from this node, and would be replaced in turn")
	case pod.PerNode() && !drain.Daemons:
		entry.leave("per-node pods stay in this drain")
	case !policy.Command.Includes(pod):
		entry.remain("does not match --pod-selector")
	case override == overrideSkip:
		entry.remain(source)
	case policy.Command.skipsWait(pod, now):
		entry.remain("the kubelet has not confirmed that it stopped, and --skip-wait-for-delete-timeout has passed")
		entry.Verdict = model.Unconfirmed
	case pod.Terminating() && (drain.Blind || !now.Before(drain.unconfirmedAt(pod))):
		entry.Verdict, entry.Reason = model.Unconfirmed, "the kubelet has not confirmed that it stopped"
	case pod.Terminating():
		entry.Verdict, entry.Reason, entry.kept = model.Wait, "already terminating", kept != ""
	case hold != "" && !drain.hard():
		// With no deadline it is never evicted, so nothing of it is at risk.
		entry.Verdict, entry.Reason, entry.lapses = model.Hold, hold, lapses
	case stopsProxy && !pod.PerNode():
	case spared != "":
		entry.remain(spared)
	case entry.Tier == model.Network && drain.ControlPlane && !policy.EvictControlPlaneNetwork && !stopsProxy:
		entry.leave("the network tier stays on a control-plane node")
	case kept == "" && pod.Unmanaged() && !drain.Force && !drain.hard():
		entry.remain(reasonUnmanaged)
		entry.stopsUnasked = drain.Reboot && !pod.MountsForDriver()
	default:
		if hold != "" {
			entry.Verdict, entry.Reason, entry.lapses = model.Hold, hold, lapses
		}
		if kept != "" {
			entry.keep(kept, policy, drain)
		}
	}
	return entry
}

// whySpared is the operator's reason to leave a pod running, if there is one.
func whySpared(pod *model.Pod, policy Policy, override TierOverride, source string) string {
	switch {
	case override == overrideSkip:
		return source
	case pod.Unmanaged() && policy.Unmanaged == SkipPods:
		return "has no controller, and unmanaged-pods is skip"
	case pod.HasData() && policy.EmptyDir == SkipPods:
		return "has emptyDir data, and emptydir-pods is skip"
	}
	return ""
}

const reasonServesMounts = "serves mounts to other pods"

// TierOf is the tier of a pod by its own facts and the operator's choices, in no particular drain.
func TierOf(pod *model.Pod, policy Policy) model.Tier {
	return judge(pod, policy, Drain{}, false, time.Time{}).Tier
}

// budgetsOf is the pod's own mode, or the first rule's that has one, or the node's setting.
func budgetsOf(pod *model.Pod, policy Policy) model.BudgetMode {
	if mode := model.BudgetMode(pod.Annotations[model.BudgetsKey]); mode == model.UntilDeadline || mode == model.Always || mode == model.Ignore {
		return mode
	}
	for _, rule := range policy.Rules {
		if rule.Budgets != "" && rule.Matches(pod.Namespace, pod.Labels) {
			return rule.Budgets
		}
	}
	return policy.Budgets
}

func naturalTier(pod *model.Pod) (model.Tier, string) {
	critical := pod.PriorityClass == "system-node-critical" || pod.PriorityClass == "system-cluster-critical"
	if pod.PerNode() {
		switch {
		case mounts(pod, "cni") || mounts(pod, "cni-network"):
			return model.Network, "mounts a CNI directory"
		case isCSIPlugin(pod):
			return model.NodeCritical, "CSI node plugin"
		case critical && pod.HostNetwork:
			return model.Network, "system-critical, on the host network"
		case critical:
			return model.NodeCritical, "system-critical per-node pod"
		case servesMounts(pod):
			return model.NodeCritical, reasonServesMounts
		}
		return model.Daemons, "per-node pod"
	}
	switch {
	case servesMounts(pod):
		// Its clients may be in any earlier tier.
		return model.NodeCritical, reasonServesMounts
	case pod.Annotations[model.DaemonPodKey] == "true":
		return model.Daemons, "annotated " + model.DaemonPodKey
	case critical:
		return model.AppSupport, "system-critical"
	case servesStorage(pod):
		return model.AppSupport, "serves storage to other pods"
	case pod.Attacher:
		return model.AppSupport, "CSI controller, which detaches other pods' volumes"
	case pod.IgnoresCordon && !pod.Unmanaged():
		return model.AppSupport, "its replacement could land here again"
	}
	return model.Apps, "workload"
}

// providesNetwork reports whether a pod could be what the pod network rests on.
func providesNetwork(pod *model.Pod) bool {
	if !pod.HostNetwork {
		return false
	}
	tier, _ := naturalTier(pod)
	return tier == model.Network
}

func isCSIPlugin(pod *model.Pod) bool { return mounts(pod, "plugins_registry") }

// servesMounts reports whether other pods' volumes break when this pod stops.
func servesMounts(pod *model.Pod) bool { return pod.SharesMounts || pod.MountsForDriver() }

// mounts matches one element of a host path, since distributions move the rest.
func mounts(pod *model.Pod, directory string) bool {
	for _, path := range pod.HostPaths {
		for element := range strings.SplitSeq(path, "/") {
			if element == directory {
				return true
			}
		}
	}
	return false
}

func servesStorage(pod *model.Pod) bool {
	longhorn := []string{"instance-manager", "share-manager", "backing-image-manager"}
	rook := []string{"rook-ceph-osd", "rook-ceph-mon", "rook-ceph-mgr", "rook-ceph-mds", "rook-ceph-rgw", "rook-ceph-nfs"}
	return pod.Owner.InGroup("longhorn.io") || slices.Contains(longhorn, pod.Labels["longhorn.io/component"]) ||
		slices.Contains(rook, pod.Labels["app"]) || pod.Labels["app"] == "io-engine" // Mayastor's
}

// overrideOf finds the strongest override for a pod and says where it came from. With
// no override, source is empty or tells of a value that was not understood.
func overrideOf(pod *model.Pod, rules []Rule) (override TierOverride, source string) {
	for _, own := range [...]struct{ value, how string }{
		{pod.Labels[model.TierKey], "labelled "}, {pod.Annotations[model.TierKey], "annotated "},
	} {
		if own.value == "" {
			continue
		}
		if override, err := ParseTierOverride(own.value); err == nil {
			return override, own.how + model.TierKey + "=" + own.value
		}
		source = fmt.Sprintf("%s=%.40q is not a tier and is ignored", model.TierKey, own.value)
	}
	switch {
	case pod.Labels[model.ClusterAPIKey] == "skip":
		return overrideSkip, "labelled " + model.ClusterAPIKey + "=skip"
	case pod.Labels[model.ClusterAPIKey] == "wait-completed":
		return overrideWait, "labelled " + model.ClusterAPIKey + "=wait-completed"
	case pod.Annotations[model.DSEvictionKey] == "false" && pod.PerNode():
		return overrideSkip, "annotated " + model.DSEvictionKey + "=false"
	}
	for i, rule := range rules {
		if rule.TierOverride != "" && rule.Matches(pod.Namespace, pod.Labels) {
			return rule.TierOverride, fmt.Sprintf("tier rule %d says %s", i+1, rule.TierOverride)
		}
	}
	return "", source
}

// doNotDisrupt reads Karpenter's annotation: "true", or how long after its
// creation the pod stays protected.
func doNotDisrupt(pod *model.Pod, now time.Time) (reason string, until time.Time) {
	const annotated = "annotated " + model.DoNotDisruptKey
	switch value := pod.Annotations[model.DoNotDisruptKey]; value {
	case "":
	case "true":
		return annotated, time.Time{}
	default:
		if period, err := time.ParseDuration(value); err == nil && now.Before(pod.Created.Add(period)) {
			return annotated, pod.Created.Add(period)
		}
	}
	return "", time.Time{}
}

// keepDependencies leaves the storage, mount, CSI and network pods that a pod needs if it
// goes on running by the operator's choice.
func keepDependencies(entries []Entry, drain Drain, stays func(*Entry) bool) {
	keep := func(needs func(*Entry) bool, what string, serves func(*Entry) bool) {
		var user *model.Pod
		for i := range entries {
			if entry := &entries[i]; user == nil && !entry.Pod.Finished && needs(entry) {
				user = entry.Pod
			}
		}
		for i := range entries {
			if entry := &entries[i]; user != nil && entry.Pod != user && entry.Unasked() && serves(entry) {
				entry.remain(user.ID() + " is left running and needs its " + what)
				entry.kept, entry.stopsUnasked = false, drain.Reboot && !servesMounts(entry.Pod)
				if drain.hard() {
					entry.stopsUnasked = servesStorage(entry.Pod)
				}
			}
		}
	}
	// Volumes come first: a CSI plugin that stays may itself need the network.
	keep(func(e *Entry) bool { return e.Pod.HasVolumes() && stays(e) }, "volumes", func(e *Entry) bool { return servesVolumes(e.Pod) })
	// What the operator has put in app-support may be a storage server. The shutdown stops the two in order.
	keep(func(e *Entry) bool {
		return e.Pod.HasVolumes() && e.Tier == model.Apps && e.stopsUnasked && !drain.hard()
	},
		"volumes", func(e *Entry) bool { return e.Tier == model.AppSupport && e.tierOverridden && e.Verdict == model.Evict })
	keep(func(e *Entry) bool { return e.Pod.HasVolumes() && e.Pod.PerNode() && !drain.Daemons },
		"volumes", func(e *Entry) bool { return servesMounts(e.Pod) })
	keep(func(e *Entry) bool { return !e.Pod.HostNetwork && stays(e) }, "network", func(e *Entry) bool { return e.Tier == model.Network })
}
