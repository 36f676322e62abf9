package fleet

import (
	"cmp"
	"maps"
	"slices"
	"sort"
	"time"

	"bowout/agent/engine/turn"
	"bowout/agent/model"
	"bowout/agent/sorting"
	"bowout/agent/when"
)

// entrant is a node that would wait for a turn.
type entrant struct {
	// index is its place among the Nodes.
	index int
	// queued is how it would look to the others.
	queued  model.Peer
	reading reading
	// opens is when its window lets it join the queue, in UTC, or zero if it does now.
	opens time.Time
}

// simulation plays turns out on a copy of the Nodes, by the agents' own rules.
type simulation struct {
	Rollout
	nodes []model.LabelledNode
	now   time.Time
	// peers has the fleet as each agent reads it.
	peers map[reading][]model.Peer
	// lines are of entrants that the rules treat alike, by rank. Only the first of each can be next.
	lines [][]entrant
}

// forecastOrder says in which order the nodes would go if some were asked to, and which would not. yields has those with a pod to wait for.
func forecastOrder(nodes []model.LabelledNode, asked []Edit, yields map[string]bool, settingsOf func(*model.Node) turn.Settings, now time.Time) Rollout {
	s := &simulation{nodes: nodes, now: now, peers: map[reading][]model.Peer{}}
	s.Rollout = Rollout{Order: []Round{}, Stalled: []Stall{}, Delayed: []Stall{}}
	requests := map[string]model.TurnMarks{}
	for _, edit := range asked {
		requests[edit.Node.Name] = edit.Apply(edit.Node.Turn)
	}
	var entrants, inTurn []entrant
	for i, labelled := range nodes {
		n := *labelled.Node
		if marks, ok := requests[n.Name]; ok {
			n.Turn = marks
		}
		switch need := NeedOf(&n, now); {
		case !need.IsDue():
		case need.Halt != "":
			s.Stalled = append(s.Stalled, Stall{Node: n.Name, Waiting: "its halt to be mended or released: " + need.Halt})
		case need.HasTurn && need.Step != "":
			inTurn = append(inTurn, entrant{index: i, queued: model.Peer{PeerFacts: n.Peer}})
		default:
			if e, ok := s.enter(i, &n, settingsOf(&n), yields[n.Name]); ok {
				entrants = append(entrants, e)
			}
		}
	}
	s.finish(inTurn, time.Time{}, true)
	s.play(entrants)
	sorting.By(s.Stalled, func(a, b Stall) int { return cmp.Compare(a.Node, b.Node) })
	return s.Rollout
}

// enter returns the node as it would stand in the queue, unless something of its own would keep it out.
func (s *simulation) enter(index int, n *model.Node, settings turn.Settings, yields bool) (entrant, bool) {
	state, request := stateOf(n.Turn.State), model.ParseRebootRequest(n.Turn.Request)
	e := entrant{index: index, reading: reading{settings.Parked, settings.ZoneLabel}}
	if opens, _ := settings.Schedule.Next(s.now); opens.After(s.now) && !request.Now {
		e.opens = opens.UTC()
	}
	if s.peers[e.reading] == nil {
		s.peers[e.reading] = peersOf(s.nodes, e.reading)
	}
	e.queued = s.peers[e.reading][index]
	if waiting := keptOut(n, settings.Mode, s.now, when.Later(s.now, e.opens)); waiting != "" {
		s.Stalled = append(s.Stalled, Stall{Node: n.Name, Waiting: waiting})
		return e, false
	}
	if state.Step == model.StepWaiting && state.Opens.IsZero() && state.Retry.IsZero() && settings.StoppedBy(s.nodes[index].Node, s.now) == "" {
		s.Delayed = append(s.Delayed, Stall{Node: n.Name, Waiting: state.Waiting})
	}
	state.Since, state.Yields = cmp.Or(state.Since, request.Since), state.Yields || yields
	p := &e.queued
	p.Step, p.Limit, p.Requested, p.Opens = model.StepQueued, settings.Limit, request.Since, time.Time{}
	p.Rank, p.Expires = model.QueueRank(state.Place(), n.Name), s.now.AddDate(1, 0, 0)
	return e, true
}

// keptOut completes "waiting for ...", if a node would not join the queue when its window opens.
func keptOut(n *model.Node, mode turn.Mode, now, opens time.Time) string {
	switch {
	case n.Turn.Parking.Holds(opens):
		return turn.StoppedBy(turn.OnRequest, n, opens)
	case !Describe("", []*model.Node{n}, now)[0].HasAgent:
		return "an agent: run bowout check on the node"
	case Unable(n) != "":
		return "other settings, since " + Unable(n)
	case !n.Peer.Ready:
		return "the node to be Ready"
	}
	return turn.StoppedBy(mode, n, opens)
}

func (s *simulation) set(index int, change func(*model.Peer)) {
	for _, peers := range s.peers {
		parked, zone := peers[index].Parked, peers[index].Zone
		change(&peers[index])
		peers[index].Parked, peers[index].Zone = parked, zone
	}
}

func leaveQueue(p *model.Peer) { p.Rank, p.Expires, p.Requested = 0, time.Time{}, time.Time{} }

// play lets the entrants in as their windows open, and gives turns for as long as the rules allow any.
func (s *simulation) play(entrants []entrant) {
	for i := range s.nodes {
		s.set(i, leaveQueue) // only the first of each line stands in it
	}
	byOpening := map[time.Time][]entrant{}
	for _, e := range entrants {
		byOpening[e.opens] = append(byOpening[e.opens], e)
	}
	at := s.now
	for _, opens := range sorting.Collect(maps.Keys(byOpening), time.Time.Compare) {
		at = when.Later(at, opens)
		s.join(byOpening[opens])
		for round := s.admit(at); len(round) > 0; round = s.admit(at) {
			s.finish(round, opens, false)
			opens = time.Time{}
		}
	}
	for _, line := range s.lines {
		wait := turn.NewFleet(s.peers[line[0].reading], at).Wait(line[0].queued)
		for _, e := range line {
			s.Stalled = append(s.Stalled, Stall{e.queued.Name, wait.Text, wait.Rule})
		}
	}
}

// join sorts more entrants into the lines.
func (s *simulation) join(entrants []entrant) {
	type kind struct {
		likeness
		reading
		alone string
	}
	all := slices.Concat(slices.Concat(s.lines...), entrants)
	sorting.By(all, byRank)
	places := map[kind]int{}
	s.lines = nil
	for _, e := range all {
		k := kind{likeness: likenessOf(e.queued), reading: e.reading}
		if !isLikeOthers(e.queued) {
			k.alone = e.queued.Name
		}
		if _, ok := places[k]; !ok {
			places[k], s.lines = len(s.lines), append(s.lines, nil)
			s.set(e.index, func(p *model.Peer) { *p = e.queued })
		}
		s.lines[places[k]] = append(s.lines[places[k]], e)
	}
}

func byRank(a, b entrant) int {
	return cmp.Or(cmp.Compare(a.queued.Rank, b.queued.Rank), cmp.Compare(a.queued.Name, b.queued.Name))
}

// admit gives turns until the rules allow no more together.
func (s *simulation) admit(at time.Time) (round []entrant) {
	for {
		sorting.By(s.lines, func(a, b []entrant) int { return byRank(a[0], b[0]) })
		fleets := map[reading]turn.Fleet{}
		for by, peers := range s.peers {
			fleets[by] = turn.NewFleet(peers, at)
		}
		i := slices.IndexFunc(s.lines, func(line []entrant) bool { return fleets[line[0].reading].Wait(line[0].queued).Rule == "" })
		if i < 0 {
			return round
		}
		line, count := s.lines[i], 1
		if len(round) >= longRound && len(s.peers) == 1 && s.othersAreRefused(i, fleets[line[0].reading]) {
			count = s.countAllowed(line, at)
		}
		for _, e := range line[:count] {
			s.set(e.index, e.takeTurn)
		}
		round = append(round, line[:count]...)
		if s.lines[i] = line[count:]; count == len(line) {
			s.lines = slices.Delete(s.lines, i, i+1)
		} else {
			s.set(line[count].index, func(p *model.Peer) { *p = line[count].queued })
		}
	}
}

func (e entrant) takeTurn(p *model.Peer) {
	*p = e.queued
	p.Step, p.Token, p.Rank = model.StepDraining, "simulated", 0
}

// longRound is the length from which a search for a round's end takes fewer passes over the fleet than to give turns one by one.
const longRound = 8

// othersAreRefused reports whether the rest of the round is one line's, since a refusal stands while more nodes go out.
func (s *simulation) othersAreRefused(line int, fleet turn.Fleet) bool {
	for i, other := range s.lines {
		if i != line && fleet.Refusal(other[0].queued).Rule == "" {
			return false
		}
	}
	return true
}

// countAllowed is how many of a line the rules let go together, given that they let the first.
func (s *simulation) countAllowed(line []entrant, at time.Time) int {
	return sort.Search(len(line), func(ahead int) bool {
		peers := slices.Clone(s.peers[line[0].reading])
		for _, e := range line[:ahead] {
			e.takeTurn(&peers[e.index])
		}
		return turn.NewFleet(peers, at).Refusal(line[ahead].queued).Rule != ""
	})
}

// finish ends a round's turns. Those that are under way for real have bowout's own cordon, which ends with them.
func (s *simulation) finish(round []entrant, opens time.Time, underWay bool) {
	var names []string
	for _, e := range round {
		names = append(names, e.queued.Name)
		s.set(e.index, func(p *model.Peer) {
			leaveQueue(p)
			if p.Step, p.Token = "", ""; underWay {
				p.Ready, p.Cordoned, p.GoingDown = true, false, false
			}
		})
	}
	if len(names) > 0 {
		s.Order = append(s.Order, Round{names, opens})
	}
}
