package fleetsim

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"bowout/agent/engine/turn"
	"bowout/agent/model"
)

const (
	timeout  = 10 * time.Minute
	sickness = "KernelDeadlock"
	// Faults end at calmAfter. At mendAfter an operator deals with what is left, and by the end all must be done.
	calmAfter, mendAfter, end = time.Hour, 4 * time.Hour, 40 * time.Hour
)

type timer struct {
	at time.Time
	do func()
}

// world is one seed's fleet. It has no goroutines, so a seed replays exactly.
type world struct {
	*rand.Rand
	start, now time.Time
	timers     []timer
	hosts      []*host
	version    uint64
	// The chance that a request fails, and that a process dies after a pass, until the calm.
	faultRate, crashRate float64
	// lag is the most that a watch falls behind, until the calm.
	lag time.Duration

	// requests counts those that a turn or the queue makes of the API server.
	requests int

	trace    []string
	failures []string
	reached  map[string]int
}

func newWorld(seed uint64, reached map[string]int) *world {
	start := time.Date(2026, 3, 2, 0, 0, 0, 0, time.UTC)
	w := &world{Rand: rand.New(rand.NewPCG(seed, 7)), start: start, now: start, reached: reached}
	w.faultRate, w.crashRate = pick(w, 0, 0.05, 0.3), pick(w, 0, 0.002, 0.05)
	w.lag = pick(w, 10*time.Millisecond, 2*time.Second, time.Minute)
	limits, zones, controlPlane := []string{"1", "2", "3", "50%"}, pick(w, 1, 1, 3), pick(w, 0, 1, 3)
	limit, mixed, troubled := pick(w, limits...), w.chance(0.3), w.chance(0.5)
	slots, epidemic := pick(w, 1, 2, 3), w.chance(0.4)
	updates := w.chance(0.4)
	var schedule turn.Schedule
	if w.chance(0.15) {
		schedule.Windows, _ = turn.ParseWindows("00:20+25m; 06:00+1h; 12:00+1h; 18:00+1h")
	}
	for i := range controlPlane + 1 + w.IntN(8) {
		if mixed {
			limit, slots = pick(w, limits...), pick(w, 1, 2, 3)
		}
		h := &host{world: w, slots: slots, facts: model.PeerFacts{Name: fmt.Sprint("node-", i), Zone: fmt.Sprint(w.IntN(zones)), ControlPlane: i < controlPlane}}
		h.settings = turn.Settings{Mode: turn.WhenNeeded, Schedule: schedule, Parked: "parked", Timeout: timeout, Soak: 20 * time.Second}
		h.settings.Limit, _ = model.ParseLimit(limit)
		w.hosts = append(w.hosts, h)
		fallsSick := epidemic && w.chance(0.8)
		if updates && !fallsSick {
			h.update = &update{takes: w.upTo(pick(w, time.Minute, 2*timeout)), fails: troubled && w.chance(0.15)}
		}
		w.drawHost(h, troubled, fallsSick, h.facts.ControlPlane && controlPlane == 1)
		if h.reboots && !h.agentless && !fallsSick {
			// One count cannot tell apart the members of turns that overlap.
			w.drawWork(h, troubled, limit == "1" && !mixed)
		}
	}
	for i := range pick(w, 0, 0, 2) {
		h := &host{world: w, slots: 1, settings: w.hosts[0].settings, facts: model.PeerFacts{Name: fmt.Sprint("new-", i), Zone: fmt.Sprint(w.IntN(zones))}}
		w.after(w.upTo(20*time.Minute), func() { w.join(h) })
	}
	w.after(mendAfter, w.mend)
	return w
}

func (w *world) drawHost(h *host, troubled, fallsSick, soleControlPlane bool) {
	h.agentless = w.chance(0.1)
	h.facts.Parked = !h.facts.ControlPlane && w.chance(0.05)
	h.register()
	if h.facts.Parked {
		return
	}
	h.boot()
	h.change(func(n *model.Node) { h.reportReady(n, true) })
	if fallsSick && !h.agentless {
		// The same fault hits the whole fleet at once, and comes back.
		for _, at := range []time.Duration{time.Minute, 20 * time.Minute, 21 * time.Minute} {
			w.after(at+w.upTo(pick(w, 10*time.Millisecond, time.Minute)), h.fallSick)
		}
	}
	h.reboots = !fallsSick || w.chance(0.3)
	switch {
	case h.agentless:
		w.after(w.upTo(calmAfter), h.rebootByHand)
	case !h.reboots:
	case soleControlPlane || w.chance(0.2):
		w.after(w.upTo(pick(w, time.Second, 10*time.Minute)), h.request)
	case w.chance(0.9):
		w.after(w.upTo(pick(w, time.Second, 10*time.Minute)), h.touchSentinel)
	}
	if w.chance(0.15) {
		h.budgetOpens = w.now.Add(w.upTo(calmAfter))
	}
	if w.chance(0.15) {
		h.checksPass = w.now.Add(w.upTo(calmAfter))
	}
	if w.chance(0.1) {
		w.after(w.upTo(20*time.Minute), h.pauseForAWhile)
	}
	if troubled {
		h.neverReturns, h.needSurvives, h.deletedWhileOff = w.chance(0.15), w.chance(0.1), w.chance(0.1)
		if w.chance(0.15) {
			w.after(w.upTo(20*time.Minute), h.failForAWhile)
		}
	}
}

// drawWork gives a host what its turn must look out for.
func (w *world) drawWork(h *host, troubled, memberMayMove bool) {
	if w.chance(0.6) {
		h.db = &member{
			pod: h.pod("db", "StatefulSet"), moves: memberMayMove && w.chance(0.5),
			startsIn: w.upTo(pick(w, time.Second, timeout/2)), broken: troubled && w.chance(0.1),
		}
	}
	if w.chance(0.15) {
		h.runJob(w.upTo(calmAfter))
	}
	if w.chance(0.15) {
		w.after(w.upTo(pick(w, 5*time.Second, 20*time.Minute)), h.cordonForAWhile)
	}
}

// mend does what an operator would about each host that is at fault. A healthy fleet gets no help.
func (w *world) mend() {
	for _, h := range w.hosts {
		h.neverReturns = false
		if h.db != nil {
			h.db.broken = false
		}
		switch {
		case !h.brokenAt.IsZero():
			h.log("the operator mends the host, and releases the halt")
			h.brokenAt, h.update.fails = time.Time{}, false
			h.release()
		case h.object != nil && model.ParseRebootState(h.object.Turn.State).Step == model.StepFailed && h.object.Turn.Turn != "" && h.needSurvives:
			h.log("the operator releases the halt, and goes on without its member")
			h.memberTaken = false
			h.release()
		case h.stuck:
			h.stuck = false
			h.comeBack()
		}
	}
	w.after(30*time.Minute, w.mend)
}

func (w *world) run() {
	for len(w.timers) > 0 && len(w.failures) == 0 && w.now.Sub(w.start) < end {
		w.step()
		if w.now.Sub(w.start) > calmAfter+timeout && w.unfinished() == "" {
			return
		}
	}
	if left := w.unfinished(); left != "" && len(w.failures) == 0 {
		w.fail("the fleet never finished: %s", left)
	}
}

func (w *world) step() {
	next := w.timers[0]
	w.timers, w.now = w.timers[1:], next.at
	next.do()
}

func (w *world) after(d time.Duration, do func()) {
	at := w.now.Add(d)
	i, _ := slices.BinarySearchFunc(w.timers, at, func(t timer, at time.Time) int {
		if t.at.After(at) {
			return 1
		}
		return -1
	})
	w.timers = slices.Insert(w.timers, i, timer{at, do})
}

func (w *world) calm() bool                         { return w.now.Sub(w.start) > calmAfter }
func (w *world) chance(p float64) bool              { return w.Float64() < p }
func (w *world) faulty(p float64) bool              { return !w.calm() && w.chance(p) }
func (w *world) upTo(d time.Duration) time.Duration { return 1 + time.Duration(w.Int64N(int64(d))) }

func pick[T any](w *world, from ...T) T { return from[w.IntN(len(from))] }

func (w *world) fail(format string, args ...any) {
	w.failures = append(w.failures, fmt.Sprintf("at %s: ", w.now.Sub(w.start))+fmt.Sprintf(format, args...))
}

func (w *world) String() string { return strings.Join(w.trace, "\n") }
