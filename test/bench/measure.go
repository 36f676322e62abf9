package main

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"bowout/test/lab"
)

// quietPeriod lets the control plane finish with the set-up before a measurement starts.
const quietPeriod = 2 * time.Second

type samples []float64

func (s samples) median() float64 { return slices.Sorted(slices.Values(s))[len(s)/2] }

func (s samples) show(digits int, unit string) string {
	return fmt.Sprintf("%.*f %s (%.*f-%.*f)", digits, s.median(), unit, digits, slices.Min(s), digits, slices.Max(s))
}

func row(name, format string, args ...any) {
	fmt.Printf("  %-34s %s\n", name, fmt.Sprintf(format, args...))
}

func milliseconds(from, to time.Time) float64 { return to.Sub(from).Seconds() * 1000 }

// requests counts what the API server's audit log has from the node's credentials.
func (b bench) requests(from, to time.Time) int {
	return len(slices.DeleteFunc(b.Node.Requests(), func(r lab.Request) bool { return r.At.Before(from) || r.At.After(to) }))
}

// times returns one moment of each pod's history, earliest first.
func times(pods lab.Pods, of func(lab.History) time.Time) (all []time.Time) {
	for _, pod := range pods {
		all = append(all, of(pod.History()))
	}
	slices.SortFunc(all, time.Time.Compare)
	return all
}

func firstAsked(pods lab.Pods) time.Time {
	return times(pods, func(h lab.History) time.Time { return h.Asked })[0]
}

func lastGone(pods lab.Pods) time.Time {
	return times(pods, func(h lab.History) time.Time { return h.Gone })[len(pods)-1]
}

// remove deletes a Deployment and its pods at once.
func (b bench) remove(app string) {
	ctx, now, own := b.t.Context(), *metav1.NewDeleteOptions(0), metav1.ListOptions{LabelSelector: "app=" + app}
	lab.Must(b.t, b.Client.AppsV1().Deployments(b.Namespace).Delete(ctx, app, now))
	lab.Must(b.t, b.Client.AppsV1().ReplicaSets(b.Namespace).DeleteCollection(ctx, now, own))
	lab.Must(b.t, b.Client.CoreV1().Pods(b.Namespace).DeleteCollection(ctx, now, own))
	lab.WaitUpTo(b.t, 3*time.Minute, app+" to go", func() bool { return b.Pods(app).Gone() })
}

func (b bench) awaitService() {
	lab.Wait(b.t, "the node to be in service", func() bool { return b.Node.Restored() && len(b.Node.State().Spec.Taints) == 0 })
}

// number reads the figure after a key in text of the form "key figure ...".
func (b bench) number(text, key string) float64 {
	for line := range strings.Lines(text) {
		if words := strings.Fields(line); len(words) > 1 && words[0] == key {
			n, err := strconv.ParseFloat(words[1], 64)
			lab.Must(b.t, err)
			return n
		}
	}
	b.t.Fatalf("no %s in:\n%s", key, text)
	return 0
}

// agent reads the counters of the process that a host's unit runs.
type agent struct {
	bench
	host *lab.Host
	proc string
}

// boot starts the node's host, with bowout as it is shipped.
func (b bench) boot(host *lab.Host) agent { return b.bootWith(host, lab.Settings{}) }

func (b bench) bootWith(host *lab.Host, settings lab.Settings) agent {
	host.Configure(lab.Settings{"metrics-address": ""})
	host.Configure(settings)
	host.Boot()
	b.awaitService()
	return agent{b, host, "/proc/" + host.Must("systemctl", "show", "--value", "--property=MainPID", "bowout")}
}

func (a agent) mebibytes(key string) float64 {
	return a.number(a.host.Must("cat", a.proc+"/status"), key+":") / 1024
}

// cpu adds up the scheduler's count for each thread, which is finer than the process's ticks.
func (a agent) cpu() (used time.Duration) {
	for line := range strings.Lines(a.host.Must("sh", "-c", "cat "+a.proc+"/task/*/schedstat")) {
		used += time.Duration(a.number("ns "+line, "ns"))
	}
	return used
}
