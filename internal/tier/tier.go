// Package tier names the groups in which pods are stopped. The planner decides which pod is in which.
package tier

import (
	"fmt"
	"slices"
)

// Tier is a group of pods that are stopped together. Lower tiers go first.
type Tier int

// The tiers, in the order in which they are stopped.
const (
	Apps Tier = iota
	AppSupport
	Daemons
	NodeCritical
	Network

	// Count is the number of tiers.
	Count Tier = iota
)

// Names lists the tiers' names, in order.
func Names() []string {
	return []string{"apps", "app-support", "daemons", "node-critical", "network"}
}

// Named returns the tier of a name, if there is one.
func Named(name string) (Tier, bool) {
	i := slices.Index(Names(), name)
	return Tier(max(i, 0)), i >= 0
}

func (t Tier) String() string { return Names()[t] }

// MarshalText writes the tier's name.
func (t Tier) MarshalText() ([]byte, error) { return []byte(t.String()), nil }

// UnmarshalText reads a tier's name.
func (t *Tier) UnmarshalText(text []byte) error {
	tier, ok := Named(string(text))
	if !ok {
		return fmt.Errorf("unknown tier %q", text)
	}
	*t = tier
	return nil
}
