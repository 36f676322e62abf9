package fleet

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"bowout/agent/engine/turn"
	"bowout/agent/model"
)

func now() time.Time { return time.Date(2026, 3, 4, 3, 0, 0, 0, time.UTC) }

func worker(name string, edits ...func(model.LabelledNode)) model.LabelledNode {
	n := model.LabelledNode{Node: &model.Node{
		Name: name, UID: "uid-" + name, BootID: "b1", Peer: model.PeerFacts{Name: name, Ready: true},
		Conditions: []model.StatusCondition{{Type: "Ready", Status: "True"}},
	}}
	for _, edit := range edits {
		edit(n)
	}
	return n
}

func controlPlane(n model.LabelledNode) { n.Peer.ControlPlane = true }
func down(n model.LabelledNode)         { n.Peer.Ready, n.Conditions = false, nil }
func booted(n model.LabelledNode)       { n.BootID = "b2" }
func asked(n model.LabelledNode)        { n.Turn.Request = model.RebootRequest{Since: now()}.Encode() }

// at is an agent's answer, to the request if the Node has one by then.
func at(step model.RebootStep, edits ...func(*model.RebootState)) func(model.LabelledNode) {
	return func(n model.LabelledNode) {
		state := model.RebootState{Step: step, Need: "requested", Since: now(), BootID: "b1", Requested: model.ParseRebootRequest(n.Turn.Request).Since}
		for _, edit := range edits {
			edit(&state)
		}
		switch step {
		case model.StepWaiting:
			state.Waiting = "its window"
		case model.StepQueued:
			state.Expires = now().Add(10 * time.Minute)
			n.Turn.Queue = strconv.FormatInt(model.QueueRank(state.Since, n.Name), 10)
		default:
			state.Token, state.Due, n.Turn.Turn = "t1", now().Add(30*time.Minute), "t1"
		}
		n.Turn.State = state.Encode()
	}
}

func age(d time.Duration) func(*model.RebootState) {
	return func(s *model.RebootState) { s.Since = now().Add(-d) }
}

func sentinel(s *model.RebootState) { s.Need = "/run/reboot-required" }
func released(n model.LabelledNode) { n.Turn = Release(n.Node).Apply(n.Turn) }

func publishing(settings map[string]string) func(model.LabelledNode) {
	return func(n model.LabelledNode) { n.Published = model.Publish(model.Agent{Settings: settings}) }
}

func TestWhatANodeWaitsFor(t *testing.T) {
	spare := func(n model.LabelledNode) model.LabelledNode { n.Labels = map[string]string{"pool": "spare"}; return n }
	parking := func(s *model.RebootState) { s.Parked = "pool=spare" }
	for name, c := range map[string]struct {
		nodes []model.LabelledNode
		after time.Duration
		want  string
	}{
		"nothing":           {[]model.LabelledNode{worker("a", at(model.StepQueued))}, 0, "queued, and next"},
		"its own affair":    {[]model.LabelledNode{worker("a", at(model.StepWaiting))}, 0, "waiting for its window"},
		"an older need":     {[]model.LabelledNode{worker("a", at(model.StepQueued)), worker("b", at(model.StepQueued, age(time.Hour)))}, 0, "queued, waiting for b, which is ahead in the queue"},
		"a dead node":       {[]model.LabelledNode{worker("a", at(model.StepQueued)), spare(worker("b", down))}, 0, "queued, waiting for b (NotReady), since at most 1 may be out"},
		"no parked node":    {[]model.LabelledNode{worker("a", at(model.StepQueued, parking)), spare(worker("b", down)), worker("c", at(model.StepQueued, age(-time.Hour)))}, 0, "queued, and next"},
		"a halt":            {[]model.LabelledNode{worker("a", at(model.StepQueued)), worker("b", at(model.StepFailed))}, 0, "queued, waiting for the halt at b to end or be released"},
		"a silent agent":    {[]model.LabelledNode{worker("a", at(model.StepQueued))}, time.Hour, "queued, waiting for its agent, which has fallen silent: run bowout check on the node"},
		"an answer":         {[]model.LabelledNode{worker("a", at(model.StepWaiting), asked)}, 0, "requested"},
		"its boot":          {[]model.LabelledNode{worker("a", at(model.StepRebooting))}, 0, "rebooting, waiting for the node to come back; a halt unless over by 2026-03-04 03:30:00 UTC"},
		"never back":        {[]model.LabelledNode{worker("a", at(model.StepRebooting))}, time.Hour, "halted: it was to be back by 2026-03-04 03:30:00 UTC, and has not reported a new boot"},
		"back, not Ready":   {[]model.LabelledNode{worker("a", at(model.StepReturning), booted, down)}, time.Hour, "halted: it was to be back by 2026-03-04 03:30:00 UTC, and is not Ready"},
		"a stuck drain":     {[]model.LabelledNode{worker("a", at(model.StepDraining))}, time.Hour, "halted: its drain was to be over by 2026-03-04 03:30:00 UTC, and its agent has not ended it"},
		"a surviving need":  {[]model.LabelledNode{worker("a", at(model.StepFailed, sentinel), booted)}, 0, "halted: it has rebooted, and /run/reboot-required is still there"},
		"released and dead": {[]model.LabelledNode{worker("a", at(model.StepRebooting), released)}, time.Hour, "released, waiting for its agent to tidy up"},
	} {
		if got := Needs(c.nodes, now().Add(c.after))["a"].Progress(); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func randomFleet(random *rand.Rand, size int) (nodes []model.LabelledNode) {
	for i := range size {
		n := worker(fmt.Sprintf("n%04d", i))
		n.Peer.Zone, n.Peer.ControlPlane = strconv.Itoa(random.IntN(2)), random.IntN(8) == 0
		n.Peer.Cordoned = random.IntN(12) == 0
		if random.IntN(8) == 0 {
			n.Turn.Paused = "true"
		}
		step := []model.RebootStep{model.StepDraining, model.StepWaiting, model.StepQueued}[min(random.IntN(12), 2)]
		at(step, age(time.Duration(random.IntN(5))*time.Hour), func(s *model.RebootState) { s.Limit = []string{"1", "3", "50%"}[random.IntN(3)] })(n)
		nodes = append(nodes, n)
	}
	return nodes
}

func TestNodesThatShareAnAnswerGetWhatTheRulesWouldTellEach(t *testing.T) {
	random, rules := rand.New(rand.NewPCG(1, 2)), map[turn.Rule]bool{}
	for round := range 500 {
		nodes := randomFleet(random, 10)
		needs, peers := Needs(nodes, now()), peersOf(nodes, reading{})
		for _, p := range peers {
			want, got := turn.NewFleet(peers, now()).Wait(p), needs[p.Name]
			if rules[got.Rule] = true; p.Step == model.StepQueued && (got.Rule != want.Rule || got.Waiting != want.Text) {
				t.Fatalf("round %d, %s: got %+v, want %+v", round, p.Name, got, want)
			}
		}
	}
	if len(rules) < 6 {
		t.Errorf("the fleets reached only %v", rules)
	}
}

// Every node in the zone that is out may go, and every other is refused: the dearest case to ask about.
func TestTheWorkForAFleetGrowsWithItsSizeAndNotItsSquare(t *testing.T) {
	allocations := func(size int) float64 {
		var nodes []model.LabelledNode
		for i := range size {
			n := worker(strconv.Itoa(i), at(model.StepQueued, age(time.Duration(i)*time.Second), func(s *model.RebootState) { s.Limit = "50%" }))
			n.Peer.Zone, n.Peer.Cordoned = strconv.Itoa(2*i/size), i == 0
			nodes = append(nodes, n)
		}
		return testing.AllocsPerRun(1, func() { Needs(nodes, now()) })
	}
	if small, large := allocations(200), allocations(2000); large > 15*small {
		t.Errorf("%.0f allocations for 200 Nodes, and %.0f for 2,000", small, large)
	}
}

func TestRequestsGoToWorkersFirstAndKeepTheirPlace(t *testing.T) {
	nodes := []*model.Node{worker("cp", controlPlane).Node, worker("b").Node, worker("old", asked).Node, worker("a").Node}
	requests := func(ordered bool) (texts []string) {
		for _, edit := range Ask(nodes, model.RebootRequest{Since: now().Add(time.Second + time.Microsecond), Now: ordered}, ordered) {
			request := model.ParseRebootRequest(edit.Apply(edit.Node.Turn).Request)
			texts = append(texts, fmt.Sprint(edit.Node.Name, " ", request.Since.Sub(now()), " ", request.Now))
		}
		return texts
	}
	if diff := cmp.Diff([]string{"b 1s true", "old 0s true", "a 1.002s true", "cp 1.003s true"}, requests(true)); diff != "" {
		t.Error(diff)
	}
	if diff := cmp.Diff([]string{"b 1s false", "old 0s false", "a 1s false", "cp 1s false"}, requests(false)); diff != "" {
		t.Error(diff)
	}
}

func TestAnEditThatCameTooLateStartsNoSecondRebootAndEndsNoLaterTurn(t *testing.T) {
	if got := Ask([]*model.Node{worker("a", asked).Node}, model.RebootRequest{Since: now(), Now: true}, true)[0].Apply(model.TurnMarks{}); got.Request != "" {
		t.Errorf("asked again: %+v", got)
	}
	halted := worker("a", asked, at(model.StepFailed))
	later := halted.Turn
	later.Turn = "t2"
	if got := Release(halted.Node).Apply(later); got != later {
		t.Errorf("released a later turn: %+v", got)
	}
	if got := Release(halted.Node).Apply(halted.Turn); got != (model.TurnMarks{State: halted.Turn.State}) {
		t.Errorf("left %+v", got)
	}
}

func TestWhatBecomesOfANodeThatIsFollowed(t *testing.T) {
	queued := worker("a", asked, at(model.StepQueued))
	for name, c := range map[string]struct {
		from, to model.LabelledNode
		want     Outcome
		text     string
	}{
		"back":                   {queued, worker("a", booted), Rebooted, "rebooted"},
		"back with a new need":   {queued, worker("a", booted, at(model.StepWaiting, sentinel)), Rebooted, "rebooted"},
		"joined on its way back": {worker("a", asked, at(model.StepReturning), booted), worker("a", booted), Rebooted, "rebooted"},
		"asked on its way back":  {worker("a", at(model.StepReturning, sentinel), booted, asked), worker("a", booted), Cancelled, "no reboot"},
		"a sentinel's reboot":    {worker("a", at(model.StepQueued, sentinel)), worker("a", booted), Rebooted, "rebooted"},
		"a sentinel's wait":      {worker("a", at(model.StepQueued, sentinel)), worker("a", at(model.StepWaiting, sentinel)), Pending, "its window"},
		"booted, still in turn":  {queued, worker("a", at(model.StepReturning), booted), Pending, "returning"},
		"cancelled":              {queued, worker("a", at(model.StepQueued)), Cancelled, "no reboot"},
		"released":               {queued, worker("a", at(model.StepReturning), booted, released), Cancelled, "released"},
		"its need survived": {queued, worker("a", booted, func(n model.LabelledNode) {
			n.Turn.State = model.RebootState{Step: model.StepFailed, Need: "/x"}.Encode()
		}), NeedSurvived, "/x"},
		"cancelled, once failed": {queued, worker("a", func(n model.LabelledNode) { n.Turn.State = model.RebootState{Step: model.StepFailed}.Encode() }), Cancelled, "no reboot"},
		"deleted":                {queued, worker("b"), Deleted, "deleted"},
		"registered anew":        {queued, worker("a", booted, func(n model.LabelledNode) { n.UID = "new" }), Deleted, "deleted"},
		"no agent":               {worker("a", asked), worker("a", asked), Unanswered, "--cancel a"},
		"reboots off":            {queued, worker("a", asked, at(model.StepWaiting), publishing(map[string]string{"reboots": "off"})), Skipped, "set reboots"},
		"a dry run":              {queued, worker("a", asked, publishing(map[string]string{"reboots": "on-request", "dry-run": "true"})), Skipped, "dry-run"},
	} {
		var f Follower
		f.Add(c.from.Node)
		if f.Observe([]model.LabelledNode{c.from}, now()); len(f.With(Pending)) != 1 {
			t.Errorf("%s: at first %+v", name, f.Results())
		}
		f.Observe([]model.LabelledNode{c.to}, now().Add(answerWithin))
		if got := f.Results()[0]; got.Outcome != c.want || !strings.Contains(got.Text, c.text) {
			t.Errorf("%s: got %+v, want %s and %q", name, got, c.want, c.text)
		}
	}
}

func TestEachChangeIsToldOnceAndOnlyTheFirstInTheQueueSaysWhyItWaits(t *testing.T) {
	b, cp := worker("b", asked, at(model.StepQueued, age(time.Minute))), worker("cp", controlPlane, asked, at(model.StepQueued, age(time.Hour)))
	var f Follower
	for _, n := range []model.LabelledNode{worker("a", asked), b, cp} {
		f.Add(n.Node)
	}
	var lines []string
	for _, nodes := range [][]model.LabelledNode{
		{worker("a", asked, at(model.StepDraining)), b, cp},
		{worker("a", asked, at(model.StepDraining)), b, cp},
		{worker("a", booted), worker("b", asked, at(model.StepRebooting)), cp},
		{worker("a", booted), worker("b", asked, at(model.StepFailed, sentinel)), cp},
	} {
		for _, changed := range f.Observe(nodes, now()) {
			lines = append(lines, changed.Node+": "+changed.Text)
		}
	}
	if diff := cmp.Diff([]string{
		"a: draining; the turn gives up at 2026-03-04 03:30:00 UTC", "b: queued, waiting for a (in its turn), since at most 1 may be out", "cp: queued",
		"a: rebooted", "b: rebooting, waiting for the node to come back; a halt unless over by 2026-03-04 03:30:00 UTC", "cp: queued, waiting for b (in its turn), since at most 1 may be out",
		"b: halted: it has rebooted, and /run/reboot-required is still there", "cp: queued, waiting for the halt at b to end or be released",
	}, lines); diff != "" {
		t.Error(diff)
	}
	if halts := f.Halts(); len(halts) != 1 || halts[0].Node != "b" || !slices.Equal(f.With(Pending), []string{"b", "cp"}) {
		t.Errorf("halts %v, results %+v", halts, f.Results())
	}
}

func TestTheMirrorKeepsAWriteFromTheWatchThatLagsBehindIt(t *testing.T) {
	version := func(v uint64) model.LabelledNode { return worker("a", func(n model.LabelledNode) { n.Version = v }) }
	m := Mirror{}
	for _, change := range []model.NodeChange{{List: []model.LabelledNode{version(1), worker("b")}}, {Seen: version(3)}, {Seen: version(2)}, {Gone: "b"}} {
		m.Apply(change)
	}
	if len(m) != 1 || m["a"].Version != 3 {
		t.Errorf("got %+v", m)
	}
	if m.Apply(model.NodeChange{List: []model.LabelledNode{}}); len(m) != 0 {
		t.Errorf("a list left %+v", m)
	}
}

func TestAskingAgainRenewsOnlyTheRequestOfANodeThatWaitsForAnotherTry(t *testing.T) {
	first := time.Unix(1e9, 0).UTC()
	again := first.Add(time.Hour)
	for retry, want := range map[time.Time]time.Time{{}: first, again.Add(time.Minute): again} {
		n := &model.Node{Turn: model.TurnMarks{
			Request: model.RebootRequest{Since: first}.Encode(), State: model.RebootState{Step: model.StepWaiting, Retry: retry}.Encode(),
		}}
		got := model.ParseRebootRequest(Ask([]*model.Node{n}, model.RebootRequest{Since: again, Named: true}, true)[0].Apply(n.Turn).Request)
		if !got.Since.Equal(want) || !got.Named {
			t.Errorf("with another try at %s: got %+v, want a request by name of %s", retry, got, want)
		}
	}
}
