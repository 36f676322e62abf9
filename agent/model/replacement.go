package model

import "strings"

// TemplateHashKey is the label by which a Deployment's ReplicaSet tells its pods from those of another revision.
const TemplateHashKey = "pod-template-hash"

// Deployment names the pod's Deployment, or is empty if the pod shows none.
func (p *Pod) Deployment() string {
	// A Deployment names each of its ReplicaSets after itself and the template's hash.
	hash := p.Labels[TemplateHashKey]
	if p.Surging {
		hash = p.Owner.Name[strings.LastIndex(p.Owner.Name, "-")+1:] // a surge has taken the label off
	}
	if name, ok := strings.CutSuffix(p.Owner.Name, "-"+hash); ok && p.Owner.Kind == "ReplicaSet" {
		return name
	}
	return ""
}

// VolumeClaim is a persistent volume claim. The zero value is no obstacle to a replacement.
type VolumeClaim struct {
	// OneNode is true if no access mode lets two nodes use it.
	OneNode bool
	// OwnerUID is its controller's.
	OwnerUID string
}

// ReplacementObstacle is like WhyNoReplacement, for what only other objects show: the
// pod's claims, and whether its Deployment's strategy is Recreate.
func (p *Pod) ReplacementObstacle(claim func(name string) VolumeClaim, recreates func(deployment string) bool) string {
	for _, name := range p.Claims {
		// An ephemeral volume's claim belongs to the pod, and a replacement gets its own.
		if c := claim(name); c.OneNode && c.OwnerUID != p.UID {
			return "its claim " + name + " can be used on only one node"
		}
	}
	if name := p.Deployment(); name != "" && recreates(name) {
		return "its Deployment's strategy is Recreate"
	}
	return ""
}

// WhyNoReplacement says why none can be ready elsewhere while the pod lives, as far as the pod itself shows.
func (p *Pod) WhyNoReplacement() string {
	switch {
	case p.Unmanaged():
		return "nothing replaces a pod with no controller"
	case p.PerNode() || p.Pinned:
		return "its replacement can only run on this node"
	case p.Owner.Kind == "StatefulSet" || p.Owner.Kind == "Job":
		return "a " + p.Owner.Kind + " may replace it only once it is gone"
	}
	return ""
}
