package turn_test

import (
	"cmp"
	"strings"
	"testing"
	"time"

	"bowout/agent/engine/turn"
	"bowout/agent/model"
)

func now() time.Time { return time.Date(2026, 3, 2, 12, 0, 0, 0, time.UTC) }

type trait func(*model.Peer)

func peer(name string, traits ...trait) model.Peer {
	p := model.Peer{PeerFacts: model.PeerFacts{Name: name, Ready: true}}
	for _, give := range traits {
		give(&p)
	}
	return p
}

func notReady(p *model.Peer)     { p.Ready = false }
func joining(p *model.Peer)      { p.Ready, p.Joining = false, true }
func cordoned(p *model.Peer)     { p.Cordoned = true }
func parked(p *model.Peer)       { p.Parked = true }
func controlPlane(p *model.Peer) { p.ControlPlane = true }
func otherZone(p *model.Peer)    { p.Zone = "b" }
func paused(p *model.Peer)       { p.Paused = "true" }
func asked(p *model.Peer)        { p.Requested = now() }

func parkedFor(d time.Duration) trait {
	return func(p *model.Peer) { p.Parking = model.PauseTerms{Until: now().Add(d)}.Encode() }
}

func limit(text string) trait { return func(p *model.Peer) { p.Limit, _ = model.ParseLimit(text) } }

func inTurn(step model.RebootStep, due time.Duration) trait {
	return func(p *model.Peer) { p.Token, p.Step, p.Due = "token", step, now().Add(due) }
}

func queued(rank int64) trait {
	return func(p *model.Peer) { p.Step, p.Rank, p.Expires = model.StepQueued, rank, now().Add(time.Minute) }
}

func opensIn(d time.Duration) trait {
	return func(p *model.Peer) {
		p.Step, p.Opens, p.Expires = model.StepWaiting, now().Add(d), now().Add(d+time.Minute)
	}
}

func TestWhatANodeWaitsFor(t *testing.T) {
	two, busy := limit("2"), inTurn(model.StepDraining, time.Minute)
	for name, c := range map[string]struct {
		self  []trait
		other []trait
		want  turn.Rule
	}{
		"a healthy node":                      {},
		"one that is NotReady":                {nil, []trait{notReady}, turn.RuleLimit},
		"one that is cordoned":                {nil, []trait{cordoned}, turn.RuleLimit},
		"one that an autoscaler drains":       {nil, []trait{func(p *model.Peer) { p.Leaving = true }}, turn.RuleLimit},
		"one with a condition's claim":        {nil, []trait{parked, func(p *model.Peer) { p.Token = model.SlotToken }}, turn.RuleLimit},
		"which states no limit":               {[]trait{two}, []trait{func(p *model.Peer) { p.Token = model.SlotToken }}, ""},
		"one that is parked":                  {nil, []trait{parked, notReady, cordoned}, ""},
		"a parked one in its turn":            {nil, []trait{parked, busy}, turn.RuleLimit},
		"only itself out":                     {[]trait{cordoned}, nil, ""},
		"room for two":                        {[]trait{two}, []trait{busy, two}, ""},
		"a claim with a smaller limit":        {[]trait{two}, []trait{busy}, turn.RuleLimit},
		"half of four":                        {[]trait{limit("50%")}, []trait{cordoned}, ""},
		"a percentage, rounded down":          {[]trait{limit("49%")}, []trait{cordoned}, turn.RuleLimit},
		"of nodes that are not parked":        {[]trait{limit("50%"), parked}, []trait{cordoned}, turn.RuleLimit},
		"but never to none":                   {[]trait{limit("1%")}, nil, ""},
		"one out in another zone":             {[]trait{two}, []trait{notReady, otherZone}, turn.RuleZone},
		"one going down in another zone":      {[]trait{two}, []trait{cordoned, otherZone, func(p *model.Peer) { p.GoingDown = true }}, turn.RuleZone},
		"one only cordoned in another zone":   {[]trait{two}, []trait{cordoned, otherZone}, ""},
		"one that has never been Ready":       {nil, []trait{joining}, ""},
		"as control plane, a peer that joins": {[]trait{controlPlane}, []trait{controlPlane, joining}, turn.RuleControlPlane},
		"one that is late":                    {[]trait{two}, []trait{inTurn(model.StepRebooting, 0), two}, turn.RuleHalt},
		"one whose need survived":             {[]trait{two}, []trait{inTurn(model.StepFailed, time.Hour), two}, turn.RuleHalt},
		"and was released":                    {nil, []trait{func(p *model.Peer) { p.Step = model.StepFailed }}, ""},
		"one that is undoing its drain":       {[]trait{two}, []trait{inTurn(model.StepDraining, -time.Second), two}, ""},
		"one that died in its drain":          {[]trait{two}, []trait{inTurn(model.StepDraining, -time.Minute), two}, turn.RuleHalt},
		"a label set by hand":                 {nil, []trait{func(p *model.Peer) { p.Token = "x" }}, turn.RuleLimit},
		"a pause of the fleet":                {nil, []trait{func(p *model.Peer) { p.FleetPaused = "true" }}, turn.RulePaused},
		"one that has ended":                  {nil, []trait{func(p *model.Peer) { p.FleetPaused = model.PauseTerms{Until: now()}.Encode() }}, ""},
		"one parked for an hour":              {nil, []trait{parkedFor(time.Hour), notReady, func(p *model.Peer) { p.Token = model.SlotToken }}, ""},
		"one whose parking has ended":         {nil, []trait{parkedFor(0), notReady}, turn.RuleLimit},
		"one parked in its turn":              {nil, []trait{parkedFor(time.Hour), busy}, turn.RuleLimit},
		"one parked in the queue":             {nil, []trait{parkedFor(time.Hour), queued(1)}, ""},
		"the control plane in its turn":       {[]trait{two}, []trait{controlPlane, busy, two}, turn.RuleControlPlane},
		"the control plane, only cordoned":    {[]trait{two}, []trait{controlPlane, cordoned}, ""},
		"as control plane, a worker out":      {[]trait{two, controlPlane, asked}, []trait{notReady}, turn.RuleControlPlane},
		"as control plane, a worker cordoned": {[]trait{two, controlPlane, asked}, []trait{cordoned}, ""},
		"which counts against its limit":      {[]trait{controlPlane, asked}, []trait{cordoned}, turn.RuleLimit},
		"as control plane, a peer cordoned":   {[]trait{two, controlPlane}, []trait{controlPlane, cordoned}, turn.RuleControlPlane},
		"as control plane, a dead peer":       {[]trait{controlPlane}, []trait{controlPlane, parked, notReady}, turn.RuleControlPlane},
		"as control plane, a peer":            {[]trait{controlPlane}, []trait{controlPlane}, ""},
		"as sole control plane":               {[]trait{controlPlane}, nil, turn.RuleControlPlane},
		"as sole control plane, on request":   {[]trait{controlPlane, asked}, nil, ""},
		"a worker with a newer need":          {[]trait{controlPlane, asked}, []trait{queued(9)}, turn.RuleWorkersFirst},
		"a worker that was just asked":        {[]trait{controlPlane, asked}, []trait{asked}, turn.RuleWorkersFirst},
		"a worker that never answers":         {[]trait{controlPlane, asked}, []trait{func(p *model.Peer) { p.Requested = now().Add(-time.Minute) }}, ""},
		"a worker whose window opens":         {[]trait{controlPlane, asked}, []trait{opensIn(0)}, turn.RuleWorkersFirst},
		"a worker whose window is far off":    {[]trait{controlPlane, asked}, []trait{opensIn(time.Hour)}, ""},
		"a worker that is paused":             {[]trait{controlPlane, asked}, []trait{queued(1), paused}, ""},
		"an older need":                       {nil, []trait{queued(1), otherZone}, turn.RuleOlderNeed},
		"a need as old":                       {nil, []trait{queued(5)}, turn.RuleOlderNeed},
		"a newer need":                        {nil, []trait{queued(9)}, ""},
		"an older need that cannot start":     {[]trait{cordoned}, []trait{queued(1)}, ""},
		"an older need of a dead agent":       {nil, []trait{queued(1), func(p *model.Peer) { p.Expires = now() }}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			self := peer("self", append(c.self, queued(5))...)
			wait := turn.NewFleet([]model.Peer{peer("other", c.other...), self, peer("idle-1"), peer("idle-2")}, now()).Wait(self)
			if wait.Rule != c.want {
				t.Errorf("it waits for %+v, want the rule %q", wait, c.want)
			}
			if named := cmp.Or(map[bool]string{true: "self"}[c.other == nil], "other"); c.want != "" && !strings.Contains(wait.Text, named) {
				t.Errorf("%q does not name %s", wait.Text, named)
			}
		})
	}
}

func TestANodeWaitsBehindTheNearestThatTheRulesTreatAlike(t *testing.T) {
	peers := []model.Peer{
		peer("first", queued(1)), peer("nearest", queued(2)), peer("elsewhere", queued(3), otherZone), peer("out", queued(4), cordoned),
		peer("control", queued(5), controlPlane), peer("bolder", queued(6), limit("2")), peer("later", queued(9)), peer("idle"),
	}
	if got := model.NearestPeer(peers, peer("self", queued(8)), now()).Name; got != "nearest" {
		t.Errorf("it waits behind %q", got)
	}
}

func TestAStateKeepsWhatANewerAgentWrote(t *testing.T) {
	text := `{"step":"queued","need":"requested","since":"2026-03-02T12:00:00Z","bootID":"b","limit":"10%","later":[1]}`
	if got := model.ParseRebootState(text).Encode(); got != text {
		t.Errorf("got %s", got)
	}
}

func TestARequestThatCannotBeReadAsksForNothing(t *testing.T) {
	for _, text := range []string{"", "true", "{}", `{"now":true}`, `{"since":"soon"}`} {
		if got := model.ParseRebootRequest(text); got != (model.RebootRequest{}) {
			t.Errorf("%q is read as %+v", text, got)
		}
	}
}

func TestAnOlderNeedHasALowerRankWhateverTheName(t *testing.T) {
	for _, name := range []string{"a", "b", "worker-17"} {
		if model.QueueRank(now(), name) >= model.QueueRank(now().Add(time.Millisecond), "c") || model.QueueRank(time.Unix(-1, 0), name) <= 0 {
			t.Errorf("%s has the wrong rank", name)
		}
	}
}

func TestALimitThatAllowsNoNodeOrMoreThanAllIsRefused(t *testing.T) {
	for _, text := range []string{"0", "-1", "0%", "101%", "one", ""} {
		if _, err := model.ParseLimit(text); err == nil {
			t.Errorf("%q is accepted", text)
		}
	}
}
