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

// Strategy is how a Deployment replaces its pods. It is empty if that could not be read.
type Strategy string

// The strategies. Only Rolling says that two copies may run.
const (
	Rolling  Strategy = "RollingUpdate"
	NoSurge  Strategy = "RollingUpdate with maxSurge 0"
	Recreate Strategy = "Recreate"
)

// Objects looks up what a pod refers to, by name in its namespace.
type Objects struct {
	Claim    func(name string) VolumeClaim
	Strategy func(deployment string) Strategy
}

// ReplacementObstacle is like WhyNoReplacement, and also goes by the pod's claims.
func (p *Pod) ReplacementObstacle(objects Objects) string {
	if why := p.WhyNoReplacement(); why != "" {
		return why
	}
	for _, name := range p.Claims {
		// An ephemeral volume's claim belongs to the pod, and a replacement gets its own.
		if c := objects.Claim(name); c.OneNode && c.OwnerUID != p.UID {
			return "its claim " + name + " can be used on only one node"
		}
	}
	return ""
}

// SurgeObstacle says why no replacement should start beside the pod, if none should.
func (p *Pod) SurgeObstacle(objects Objects) string {
	why := p.ReplacementObstacle(objects)
	if name := p.Deployment(); why == "" && name != "" && objects.Strategy(name) == Recreate {
		return "its Deployment's strategy is Recreate"
	}
	return why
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
