package model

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

	// TierCount is the number of tiers.
	TierCount Tier = iota
)

// TierNames lists the tiers' names, in order.
func TierNames() []string {
	return []string{"apps", "app-support", "daemons", "node-critical", "network"}
}

// TierNamed returns the tier of a name, if there is one.
func TierNamed(name string) (Tier, bool) {
	i := slices.Index(TierNames(), name)
	return Tier(max(i, 0)), i >= 0
}

func (t Tier) String() string { return TierNames()[t] }

// MarshalText writes the tier's name.
func (t Tier) MarshalText() ([]byte, error) { return []byte(t.String()), nil }

// UnmarshalText reads a tier's name.
func (t *Tier) UnmarshalText(text []byte) error {
	tier, ok := TierNamed(string(text))
	if !ok {
		return fmt.Errorf("unknown tier %q", text)
	}
	*t = tier
	return nil
}
