// Package machine holds the causes, deadlines and marks of one node, and drives
// its drain. It is pure: facts and the time go in, effects come out, and it
// touches no clock, cluster or host.
//
// Apply only stores a fact. Decide makes one pass over all the facts and asks
// for whatever is missing, so no outcome depends on the order of events, and a
// machine that starts from nothing but the Node picks up where the last one died.
package machine

import (
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	"bowout/agent/plan"
	"bowout/agent/trigger"
	"bowout/agent/trigger/condition"
)

// Options are a machine's settings.
type Options struct {
	Policy plan.Policy
	// Window is the time that a notice with no time of its own is given.
	Window time.Duration
	// BootID is the host's.
	BootID        string
	Conditions    []condition.Rule
	ClearDeadPods bool
	// Manual, if set, makes this the machine of one manual drain instead of the
	// node's agent. It then leaves every other cause alone.
	Manual *ManualDrain
	// Seed feeds the jitter of retries.
	Seed uint64
}

// Decision is the outcome of one pass.
type Decision struct {
	// Effects must be started in order.
	Effects []Effect
	Notes   []Note
	// Wake is when Decide must be called again even with no event, or zero.
	Wake time.Time
}

// Machine is the state of one node. It is not safe for concurrent use.
type Machine struct {
	Options
	jitter *rand.Rand
	out    Decision

	host    trigger.Host
	cluster cluster
	health  health
	pods    podSet

	shutdown   shutdown
	cloud      cloud
	conditions conditions
	slot       slot
	manual     manual
	// dismissed holds the keys that are still to be written to bowout.dev/handled.
	dismissed []string
	// causes are this machine's own, as of the last pass.
	causes []Cause
	// downSince and sealed outlive a drain for as long as the node is going down.
	downSince, sealed time.Time

	drain   *drain
	last    *DrainStatus
	marker  marker
	returns *returns
	hurried bool
}

// New returns a machine that knows nothing yet.
func New(options Options, now time.Time) *Machine {
	return &Machine{
		Options: options,
		jitter:  rand.New(rand.NewPCG(options.Seed, 0)),
		cluster: cluster{silentSince: now},
		pods:    podSet{byUID: map[string]*pod{}},
	}
}

// Apply takes in a fact.
func (m *Machine) Apply(event Event, now time.Time) { event.apply(m, now) }

// Decide makes a pass over the facts.
func (m *Machine) Decide(now time.Time) Decision {
	m.pods.compact()
	if m.cluster.elsewhere {
		m.standAside(now)
	} else {
		m.tend(now)
	}
	m.judgeHealth(now)

	decision := m.out
	m.out = Decision{}
	return decision
}

func (m *Machine) tend(now time.Time) {
	m.followDrain(m.gatherCauses(now), now)
	due := m.planDrain(now)
	m.hurry(now)
	m.mark(now)
	m.stopPods(due, now)
	m.release(now)
	m.acknowledge(now)
	m.tendSlot(now)
	m.resolveVolumes()
	m.checkReturns(now)
	m.clearDeadPods(now)
}

// hurry tells the cluster's client when every second counts.
func (m *Machine) hurry(now time.Time) {
	if m.Manual != nil {
		return
	}
	d := m.drain
	on := d != nil && (d.hard() || d.outcome == "") || m.restoring()
	relist := d != nil && !d.announced || m.doubtsSilence(now)
	if on == m.hurried && !relist {
		return
	}
	m.hurried = on
	m.do(Hurry{On: on})
	if relist {
		d.announced = true
		// Until the new connection has answered, a dead one must not look alive.
		m.cluster.listed = false
		m.cluster.silent(now)
	}
}

func (m *Machine) do(effect Effect) { m.out.Effects = append(m.out.Effects, effect) }

// reached reports whether t has come, and if not, has the machine woken then.
func (m *Machine) reached(t, now time.Time) bool {
	if !t.After(now) {
		return true
	}
	if m.out.Wake.IsZero() || t.Before(m.out.Wake) {
		m.out.Wake = t
	}
	return false
}

const maxBackoff = 3 * time.Second

// backoff is the wait after a number of failures in a row.
func (m *Machine) backoff(failures int, first, most time.Duration) time.Duration {
	wait := min(float64(first)*math.Pow(1.5, float64(max(failures-1, 0))), float64(most))
	return time.Duration(wait * (0.75 + m.jitter.Float64()/4))
}

func (m *Machine) tell(now time.Time, kind NoteKind, format string, args ...any) {
	m.out.Notes = append(m.out.Notes, Note{At: now, Kind: kind, Text: fmt.Sprintf(format, args...)})
}

func (m *Machine) warn(now time.Time, kind NoteKind, format string, args ...any) {
	m.out.Notes = append(m.out.Notes, Note{At: now, Kind: kind, Text: fmt.Sprintf(format, args...), Warning: true})
}

// tellPod takes a text that follows the pod's name.
func (m *Machine) tellPod(now time.Time, kind NoteKind, p *pod, text string) {
	status := p.status
	warning := kind == NoteOverridden || kind == NoteUnconfirmed || kind == NoteRefused && status.Answer.fault()
	m.out.Notes = append(m.out.Notes, Note{At: now, Kind: kind, Text: p.ID() + " " + text, Pod: &status, Warning: warning})
}

// onOurClock gives a time that came as a date the monotonic reading of now, so
// that a step of the wall clock cannot move it.
func onOurClock(t, now time.Time) time.Time { return now.Add(t.Sub(now)) }

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
