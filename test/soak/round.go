package main

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"bowout/test/lab"
)

// The marks of a reboot in turn.
const (
	turnLabel  = "bowout.dev/turn"
	queueLabel = "bowout.dev/queue"
	stateKey   = "bowout.dev/reboot"
	requestKey = "bowout.dev/reboot-request"
)

// restWithin is well under a pause's limit, after which systemd resumes the kubelet.
const restWithin = 10 * time.Second

// round is one reboot of a pair's target, and what was seen of it.
type round struct {
	*pair
	plan

	target, other *lab.Host
	// pods are the witnesses that ran on the target at the start.
	pods  lab.Pods
	start time.Time
	// strike is the fault's script, which was started at struckAt. It is nil if there was none.
	strike   *lab.Process
	struckAt time.Time
	// The rest are zero if the host stayed up. The first two are logind's.
	announced, released, down time.Time
}

func (r *round) play() result {
	r.prepare()
	traffic := r.Send(lab.Flow{Address: r.other.Node.Address(r.nodePort)})
	defer traffic.Stop()
	r.begin()
	r.inject()
	r.awaitEnd()
	r.awaitService()
	r.awaitKeptPods()
	if broken := r.brokenPromises(); len(broken) > 0 {
		r.t.Fatalf("seed %d:\n  %s", r.seed, strings.Join(broken, "\n  "))
	}
	got := result{
		missed:   r.fault != noFault && (r.strike == nil || !lab.HasLine(r.strike.Output(), struck)),
		wentDown: r.wentDown(), held: r.released.Sub(r.announced), requests: traffic.Stop(),
	}
	r.tidy()
	return got
}

// await is a wait once the reboot has begun. If the other node goes out too, nothing that is awaited will come.
func (r *round) await(what string, done func() bool) {
	r.wait(what, func() bool {
		if slices.ContainsFunc(r.states(r.other), func(s lab.NodeState) bool { return s.Spec.Unschedulable || len(s.Marks()) > 0 }) {
			r.t.Fatalf("seed %d: promise 7: the other node went out of service too", r.seed)
		}
		return done()
	})
}

func (r *round) wentDown() bool { return !r.down.IsZero() }

func (r *round) prepare() {
	r.target, r.other = r.gather()
	r.Deploy(lab.Workload{Kind: lab.BarePod, Name: notebook, On: r.target.Node, Grace: grace, Stop: stopTime})
	r.wait("the notebook to report", func() bool { return len(r.Serving(notebook)) == 1 })
	if r.obstructed {
		r.Deploy(lab.Workload{Kind: lab.BarePod, Name: stuck, On: r.target.Node, Role: lab.Idle, Stop: lab.Never, Grace: time.Hour})
		r.wait("the stuck pod to report", func() bool { return len(r.Serving(stuck)) == 1 })
		r.Protect(lab.Budget{Name: hooked, App: hooked, MinAvailable: 1})
	}
	if r.futile {
		r.target.Node.Patch(`{"metadata":{"labels":{"room":"yes"}}}`)
		r.Deploy(lab.Workload{Name: roomless, On: r.target.Node, Grace: grace, Edit: func(pod *corev1.PodTemplateSpec) { pod.Spec.NodeSelector["room"] = "yes" }})
		r.wait("the roomless pod to report", func() bool { return len(r.Serving(roomless)) == 1 })
	}
	if r.theirLabel {
		r.target.Node.Patch(fmt.Sprintf(`{"metadata":{"labels":{%q:"theirs"}}}`, lab.BalancerLabel))
	}
	r.target.Configure(r.settings())
	r.target.Must("sh", "-ec", "systemctl daemon-reload; systemctl restart bowout")
	r.target.WaitProtected()
	r.pods = slices.Concat(r.apps(), r.Serving(notebook), r.Serving(stuck), r.Serving(logs), r.Serving(network)).On(r.target.Node)
}

func (r *round) tidy() {
	r.remove(r.Pods(notebook))
	if r.futile {
		r.Kubectl(r.t, "delete", "deployment", roomless, "-n", r.Namespace, "--cascade=foreground")
		r.target.Node.Patch(`{"metadata":{"labels":{"room":null}}}`)
	}
	if r.obstructed {
		r.Unprotect(hooked)
		r.remove(r.Pods(stuck))
	}
	if r.theirLabel {
		r.target.Node.Patch(fmt.Sprintf(`{"metadata":{"labels":{%q:null}}}`, lab.BalancerLabel))
	}
}

// begin starts the reboot. In a turn the other node asks for one too, a moment later, and must wait.
func (r *round) begin() {
	r.start = time.Now()
	if !r.turn {
		r.target.Reboot()
		return
	}
	for _, h := range []*lab.Host{r.target, r.other} {
		request := fmt.Sprintf(`{"since":%q}`, time.Now().UTC().Format(time.RFC3339Nano))
		h.Node.Patch(fmt.Sprintf(`{"metadata":{"annotations":{%q:%q}}}`, requestKey, request))
		r.wait(h.Node.Name+" to join the queue", func() bool {
			return slices.ContainsFunc(r.states(h), func(s lab.NodeState) bool { return s.Labels[queueLabel] != "" })
		})
		// Needs of the same second are ordered by the nodes' names.
		time.Sleep(time.Until(r.start.Add(time.Second)))
	}
}

func (r *round) withdrawRequest(h *lab.Host) {
	if r.turn {
		h.Node.Patch(fmt.Sprintf(`{"metadata":{"annotations":{%q:null}}}`, requestKey))
	}
}

func (r *round) inject() {
	if r.fault == noFault {
		return
	}
	r.await(r.step.String(), func() bool {
		if r.step.app == "" {
			return r.target.Node.Cordoned() || !r.target.Up()
		}
		return len(r.Witnessed(r.start).On(r.target.Node).Of(r.step.app, r.step.event)) > 0 || !r.target.Up()
	})
	time.Sleep(r.delay)
	if r.fault == cancelled {
		r.withdrawRequest(r.other)
		r.withdrawRequest(r.target)
	}
	server, err := url.Parse(r.ExternalServer)
	lab.Must(r.t, err)
	if r.target.Up() {
		r.struckAt, r.strike = time.Now(), r.target.Start("sh", "-ec", r.script(server.Port()))
	}
}

// awaitEnd waits for the host to go down and boots it, unless a cancellation came in time.
func (r *round) awaitEnd() {
	r.await("the host to go down, or a cancelled drain to be undone", func() bool {
		undone := r.fault == cancelled && r.strike != nil && !r.strike.Running() && r.inService(r.target) && r.target.Locked()
		return undone || !r.target.Up()
	})
	if r.target.Up() {
		return
	}
	r.down = r.target.WaitDown()
	r.announced, r.released = r.target.Delay(r.start)
	r.target.PowerOn()
	// The other node has waited through the whole outage. Its own reboot would only make the round longer.
	r.withdrawRequest(r.other)
	r.target.WaitReady()
}

// awaitService is promise 5, and the rule that no kubelet stays paused or stopped.
func (r *round) awaitService() {
	for _, h := range []*lab.Host{r.target, r.other} {
		r.await("promise 5: "+h.Node.Name+" to be in service", func() bool { return r.inService(h) })
	}
	// systemd would mend this by itself in time, but a node that is in service needs its kubelet now.
	lab.WaitUpTo(r.t, restWithin, "the kubelet to be neither paused nor stopped", func() bool {
		return r.target.Run("systemctl", "is-active", "--quiet", "kubelet").Code == 0 && !r.target.KubeletIsPaused()
	})
	r.target.WaitProtected()
	r.awaitWorkloads()
}

// awaitKeptPods is promise 8: the very pods that have no controller serve again.
func (r *round) awaitKeptPods() {
	for _, pod := range r.pods.Where(func(pod *lab.Pod) bool { return pod.App == notebook || pod.App == stuck }) {
		r.await("promise 8: "+pod.Name+" to serve again", func() bool {
			if pod.Asked() || pod.Gone() {
				r.t.Fatalf("seed %d: promise 8: %s, which has no controller, was deleted", r.seed, pod.Name)
			}
			if pod.App == stuck && !r.wentDown() {
				return pod.Ready() // It outlives its SIGTERM, and a cancellation kills nothing.
			}
			return slices.Contains(r.Serving(pod.App), pod)
		})
	}
}

func (r *round) inService(h *lab.Host) bool {
	s := h.Node.State()
	marks := s.Marks()
	if r.theirLabel && h == r.target {
		marks = slices.DeleteFunc(marks, func(mark string) bool { return mark == lab.BalancerLabel })
	}
	inTurn := s.Labels[turnLabel]+s.Labels[queueLabel]+s.Annotations[stateKey]+s.Annotations[requestKey] != ""
	return !s.Spec.Unschedulable && len(marks) == 0 && !inTurn && s.Condition("Ready").Status == "True"
}

// states returns the versions of a Node since the round's start.
func (r *round) states(h *lab.Host) []lab.NodeState {
	return slices.DeleteFunc(h.Node.States(), func(s lab.NodeState) bool { return s.At.Before(r.start) })
}

func (r *round) evidence() string {
	const clock = "15:04:05.000"
	var text strings.Builder
	fmt.Fprintf(&text, "%s, from %s\n", r.target.Node.Name, r.start.Format(clock))
	if r.strike != nil {
		fmt.Fprintf(&text, "the fault, at %s: %s\n", r.struckAt.Format(clock), strings.TrimSpace(r.strike.Output()))
	}
	fmt.Fprintf(&text, "\nThe containers:\n%s", r.Witnessed(r.start))
	fmt.Fprintf(&text, "\nThe journal:\n%s", r.target.JournalSince(r.start, "bowout", "bowout-guard-*", "systemd-logind"))
	if r.turn {
		fmt.Fprintf(&text, "\nThe other node's journal:\n%s", r.other.JournalSince(r.start, "bowout"))
	}
	for _, report := range r.reports() {
		fmt.Fprintf(&text, "\nA report:\n%s", report)
	}
	return text.String()
}
