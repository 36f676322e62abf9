package plan_test

import (
	"testing"
	"time"

	"bowout/agent/engine/plan"
	"bowout/agent/model"
)

func at(seconds int64) time.Time { return time.Unix(1e9+seconds, 0) }

func TestEachGateHasAReasonAndALatestEnd(t *testing.T) {
	before := func(which model.Tier) plan.Step {
		return plan.Step{Tier: which, Start: at(0), End: at(60), LastSafe: at(50), LatestStart: [...]time.Time{at(0), at(60), at(70), at(80), at(90)}}
	}
	request := plan.Step{Point: plan.BeforeRequest, PerNode: true, Start: at(0), End: at(60)}
	ofNetwork := plan.Step{Point: plan.BeforeRequest, Tier: model.Network, Start: at(0), End: at(60), LastSafe: at(50)}
	const settle, volumes, seal, hold = "load balancers to settle", "volumes to be unmounted", "the seal to be written", "min-hold to pass"
	for _, c := range []struct {
		name    string
		facts   plan.GateFacts
		step    plan.Step
		waiting string
		next    time.Time
	}{
		{"settle", plan.GateFacts{DownSince: at(0), Settle: 5 * time.Second}, before(model.Apps), settle, at(5)},
		{"settle too long for its tier", plan.GateFacts{DownSince: at(0), Settle: time.Hour}, before(model.Apps), settle, at(50)},
		{"a node that stays up", plan.GateFacts{Settle: time.Hour, MinHold: time.Hour}, before(model.Network), "", time.Time{}},
		{"volumes keep their servers", plan.GateFacts{VolumesBusy: true}, before(model.NodeCritical), volumes, at(80)},
		{"and any other daemon", plan.GateFacts{VolumesBusy: true}, before(model.Daemons), volumes, at(70)},
		{"but not the end on a node that stays up", plan.GateFacts{VolumesBusy: true}, plan.Step{Point: plan.BeforeEnd}, "", time.Time{}},
		{"and the end", plan.GateFacts{VolumesBusy: true, LosesVolumes: true}, plan.Step{Point: plan.BeforeEnd}, volumes, time.Time{}},
		{"the seal", plan.GateFacts{SealAsked: at(0)}, request, seal, time.Time{}},
		{"the seal under a deadline", plan.GateFacts{SealAsked: at(0), Hard: true}, request, seal, at(1)},
		{"min-hold", plan.GateFacts{DownSince: at(0), MinHold: time.Hour}, before(model.Network), hold, at(90)},
		{"min-hold counts from the proxy's stop", plan.GateFacts{DownSince: at(0), ProxyStopped: at(5), MinHold: 7 * time.Second}, ofNetwork, hold, at(12)},
		{"and holds no request before that", plan.GateFacts{DownSince: at(0), MinHold: 7 * time.Second}, ofNetwork, "", time.Time{}},
		{"min-hold keeps the host", plan.GateFacts{DownSince: at(0), MinHold: time.Minute}, plan.Step{Point: plan.BeforeEnd}, hold, at(60)},
		{"late daemons with no deadline", plan.GateFacts{DaemonsLate: true}, before(model.Network), "", time.Time{}},
		{"late daemons", plan.GateFacts{DaemonsLate: true, Hard: true}, before(model.Network), "the shutdown, before per-node pods are stopped", at(70)},
		{"the longer of two", plan.GateFacts{DownSince: at(0), Settle: 9 * time.Second, MinHold: time.Second}, before(model.Network), settle, at(9)},
		{"an event and a time", plan.GateFacts{DownSince: at(0), MinHold: time.Second, VolumesBusy: true}, before(model.Network), volumes, at(1)},
	} {
		if got := plan.CheckGates(c.facts, c.step, at(0)); got.Waiting != c.waiting || !got.Next.Equal(c.next) {
			t.Errorf("%s: got %+v, want %q until %v", c.name, got, c.waiting, c.next)
		}
		if got := plan.CheckGates(c.facts, c.step, at(90)); !c.next.IsZero() && got.Waiting != "" {
			t.Errorf("%s: still waits for %s after its latest end", c.name, got.Waiting)
		}
	}
}
