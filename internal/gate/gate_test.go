package gate_test

import (
	"testing"
	"time"

	"bowout/internal/gate"
	"bowout/internal/tier"
)

func at(seconds int64) time.Time { return time.Unix(1e9+seconds, 0) }

func TestEachGateHasAReasonAndALatestEnd(t *testing.T) {
	before := func(which tier.Tier) gate.Step {
		return gate.Step{Tier: which, Start: at(0), End: at(60), LastSafe: at(50), LatestStart: [...]time.Time{at(0), at(60), at(70), at(80), at(90)}}
	}
	request := gate.Step{Point: gate.BeforeRequest, PerNode: true, Start: at(0), End: at(60)}
	ofNetwork := gate.Step{Point: gate.BeforeRequest, Tier: tier.Network, Start: at(0), End: at(60), LastSafe: at(50)}
	const settle, volumes, seal, hold = "load balancers to settle", "volumes to be unmounted", "the seal to be written", "min-hold to pass"
	for _, c := range []struct {
		name    string
		facts   gate.Facts
		step    gate.Step
		waiting string
		next    time.Time
	}{
		{"settle", gate.Facts{DownSince: at(0), Settle: 5 * time.Second}, before(tier.Apps), settle, at(5)},
		{"settle too long for its tier", gate.Facts{DownSince: at(0), Settle: time.Hour}, before(tier.Apps), settle, at(50)},
		{"a node that stays up", gate.Facts{Settle: time.Hour, MinHold: time.Hour}, before(tier.Network), "", time.Time{}},
		{"volumes keep their servers", gate.Facts{VolumesBusy: true}, before(tier.NodeCritical), volumes, at(80)},
		{"and any other daemon", gate.Facts{VolumesBusy: true}, before(tier.Daemons), volumes, at(70)},
		{"but not the end on a node that stays up", gate.Facts{VolumesBusy: true}, gate.Step{Point: gate.BeforeEnd}, "", time.Time{}},
		{"and the end", gate.Facts{VolumesBusy: true, LosesVolumes: true}, gate.Step{Point: gate.BeforeEnd}, volumes, time.Time{}},
		{"the seal", gate.Facts{SealAsked: at(0)}, request, seal, time.Time{}},
		{"the seal under a deadline", gate.Facts{SealAsked: at(0), Hard: true}, request, seal, at(1)},
		{"min-hold", gate.Facts{DownSince: at(0), MinHold: time.Hour}, before(tier.Network), hold, at(90)},
		{"min-hold counts from the proxy's stop", gate.Facts{DownSince: at(0), ProxyStopped: at(5), MinHold: 7 * time.Second}, ofNetwork, hold, at(12)},
		{"and holds no request before that", gate.Facts{DownSince: at(0), MinHold: 7 * time.Second}, ofNetwork, "", time.Time{}},
		{"min-hold keeps the host", gate.Facts{DownSince: at(0), MinHold: time.Minute}, gate.Step{Point: gate.BeforeEnd}, hold, at(60)},
		{"late daemons with no deadline", gate.Facts{DaemonsLate: true}, before(tier.Network), "", time.Time{}},
		{"late daemons", gate.Facts{DaemonsLate: true, Hard: true}, before(tier.Network), "the shutdown, before per-node pods are stopped", at(70)},
		{"the longer of two", gate.Facts{DownSince: at(0), Settle: 9 * time.Second, MinHold: time.Second}, before(tier.Network), settle, at(9)},
		{"an event and a time", gate.Facts{DownSince: at(0), MinHold: time.Second, VolumesBusy: true}, before(tier.Network), volumes, at(1)},
	} {
		if got := gate.Check(c.facts, c.step, at(0)); got.Waiting != c.waiting || !got.Next.Equal(c.next) {
			t.Errorf("%s: got %+v, want %q until %v", c.name, got, c.waiting, c.next)
		}
		if got := gate.Check(c.facts, c.step, at(90)); !c.next.IsZero() && got.Waiting != "" {
			t.Errorf("%s: still waits for %s after its latest end", c.name, got.Waiting)
		}
	}
}
