package main

import (
	"fmt"
	"math/rand/v2"
	"time"

	"bowout/test/lab"
	"bowout/test/vm/record"
)

// plan is all that a seed decides of a round. It replays what is done, though not how the machine schedules it.
type plan struct {
	seed uint64
	// turn has bowout reboot the node in its turn, in place of `systemctl reboot`.
	turn bool
	mode mode
	// obstructed adds a pod that never exits and a budget that never opens, so that only the deadline ends the drain.
	obstructed bool
	// futile adds a replica whose replacement has no room, so that its pause lasts until the limit.
	futile bool
	// theirLabel has someone else set the load-balancer label first.
	theirLabel bool

	// The fault strikes delay after step. An outage or a stop goes on for lasts.
	fault        fault
	step         step
	delay, lasts time.Duration
}

type mode string

const (
	byDefault  mode = "defaults"
	noHandover mode = "no handover"
	inPlace    mode = "in place"
)

type fault string

const (
	noFault          fault = "no fault"
	agentKilled      fault = "agent killed"
	agentStopped     fault = "agent stopped"
	agentHung        fault = "agent hung"
	apiCutOff        fault = "API server cut off"
	runtimeRestarted fault = "runtime restarted"
	cancelled        fault = "cancelled"
	crashInPause     fault = "container crashes in a pause"
)

func faults() []fault {
	return []fault{noFault, agentKilled, agentStopped, agentHung, apiCutOff, runtimeRestarted, cancelled, crashInPause}
}

// step is an event of a workload on the node that reboots. The zero step is the cordon.
type step struct {
	app   string
	event record.Event
}

func (s step) String() string {
	if s.app == "" {
		return "the cordon"
	}
	return fmt.Sprintf("%s's %s", s.app, s.event)
}

func draw(seed uint64) plan {
	random := rand.New(rand.NewPCG(seed, 0))
	p := plan{
		seed: seed, turn: random.IntN(3) == 0, theirLabel: random.IntN(4) == 0,
		mode:  pick(random, byDefault, byDefault, byDefault, byDefault, noHandover, inPlace),
		fault: pick(random, append(faults(), agentKilled, apiCutOff, cancelled)...),
		step: pick(random, step{}, step{hooked, record.PreStop}, step{web, record.SIGTERM}, step{web, record.Exit},
			step{notebook, record.SIGTERM}, step{logs, record.SIGTERM}, step{network, record.SIGTERM}),
		delay: time.Duration(random.IntN(400)) * time.Millisecond,
		// The longer one outlasts the 10 s after which the API server counts as lost.
		lasts: pick(random, 3*time.Second, 13*time.Second),
	}
	// A turn has no deadline, and would wait for the budget for ever. A hung agent uses up half of the window by itself.
	p.obstructed = random.IntN(5) == 0 && !p.turn && p.fault != agentHung
	p.futile = random.IntN(6) == 0 && p.fault != agentHung
	if p.fault == crashInPause {
		p.mode, p.futile, p.obstructed, p.step = byDefault, true, false, step{}
	}
	return p
}

func pick[T any](random *rand.Rand, from ...T) T { return from[random.IntN(len(from))] }

func (p plan) String() string {
	text := fmt.Sprintf("seed %d: %s, %s", p.seed, map[bool]string{false: "reboot", true: "turn"}[p.turn], p.mode)
	if p.obstructed {
		text += ", obstructed"
	}
	if p.futile {
		text += ", a futile pause"
	}
	if p.theirLabel {
		text += ", their label"
	}
	text += ", " + string(p.fault)
	if p.fault == apiCutOff || p.fault == agentStopped {
		text += " for " + p.lasts.String()
	}
	if p.fault != noFault {
		text += fmt.Sprintf(" %s after %s", p.delay, p.step)
	}
	return text
}

// window is short where the drain will use it up, and otherwise leaves room for a busy machine.
func (p plan) window() time.Duration {
	if p.obstructed {
		return 25 * time.Second
	}
	return time.Minute
}

func (p plan) settings() lab.Settings {
	settings := lab.Settings{"window": p.window().String(), "handover": "", "stop-in-place": ""}
	switch p.mode {
	case noHandover:
		settings["handover"] = "0s"
	case inPlace:
		settings["stop-in-place"] = "always"
	case byDefault:
	}
	return settings
}

// struck is what a fault's script prints once it has taken effect.
const struck = "struck"

// stillPaused is what it prints if a kubelet is paused 3 s after a crash.
const stillPaused = "still-paused"

// script is the fault, as a shell on the node commits it.
func (p plan) script(apiPort string) string {
	rule := fmt.Sprintf("OUTPUT --destination %s --protocol tcp --dport %s --jump DROP", lab.Gateway, apiPort)
	signal := "systemctl kill --kill-whom=main bowout --signal="
	commands := map[fault]struct{ strike, undo string }{
		agentKilled:      {strike: signal + "KILL"},
		agentHung:        {strike: signal + "STOP"},
		agentStopped:     {"systemctl stop --no-block bowout", "systemctl stop bowout; systemctl start bowout"},
		apiCutOff:        {"iptables --wait --insert " + rule, "iptables --wait --delete " + rule},
		runtimeRestarted: {strike: "systemctl restart containerd"},
		cancelled:        {strike: "shutdown -c"},
		// It is kube-proxy that crashes, whose rules stay. The loops poll 20 times a second.
		crashInPause: {strike: lab.KubeletPID + `; paused() { grep -q '^State:.T' /proc/$kubelet/status; }
			until paused; do sleep 0.05; done; sleep 1
			until paused; do sleep 0.05; done
			kill -KILL $(grep -lsx kube-proxy /proc/[0-9]*/comm | cut -d/ -f3)
			for i in $(seq 60); do paused || break; sleep 0.05; done; [ $i -lt 60 ] || echo ` + stillPaused},
	}[p.fault]
	script := commands.strike + "; echo " + struck
	if commands.undo != "" {
		script += fmt.Sprintf("; sleep %.0f; %s", p.lasts.Seconds(), commands.undo)
	}
	return script
}
