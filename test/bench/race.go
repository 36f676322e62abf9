package main

import (
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"bowout/test/lab"
)

func (b bench) fullNode() {
	const stop = 1200 * time.Millisecond
	b.race(lab.Workload{Replicas: 110, Stop: stop}, false, stop)
}

func (b bench) underBudget() {
	const pods, start, stop = 8, 500 * time.Millisecond, 200 * time.Millisecond
	// Each eviction but the first waits for a replacement to start.
	b.race(lab.Workload{Replicas: pods, Start: start, Stop: stop}, true, (pods-1)*start+stop)
}

// race has the two tools empty the same node in turn.
func (b bench) race(workload lab.Workload, budget bool, floor time.Duration) {
	tools := []*struct {
		name                            string
		start                           func() *lab.Process
		seconds, requests, evictionLags samples
	}{
		{name: "kubectl drain", start: func() *lab.Process {
			return lab.Spawn(b.t, []string{"HOME=" + b.Env.Work}, filepath.Join(b.Env.Kube, "kubectl"),
				"--kubeconfig", b.Node.KubeconfigFile(b.Node.Operator()), "drain", b.Node.Name, "--ignore-daemonsets")
		}},
		{name: "bowout drain", start: func() *lab.Process { return b.Node.Command(nil, "drain") }},
	}
	for round := range b.rounds {
		for i, tool := range tools {
			workload.Name = fmt.Sprintf("app-%d-%d", round, i)
			pods := b.Deploy(workload)
			if budget {
				b.Protect(lab.Budget{Name: workload.Name, App: workload.Name, MaxUnavailable: 1})
			}
			time.Sleep(quietPeriod)
			start := time.Now()
			tool.start().Succeed()
			end := time.Now()
			lab.Wait(b.t, "the pods to be gone", pods.Gone)
			lab.AssertClean(b.t, pods)
			tool.seconds = append(tool.seconds, end.Sub(start).Seconds())
			tool.requests = append(tool.requests, float64(b.requests(start, end)))

			if budget {
				tool.evictionLags = append(tool.evictionLags, evictionLags(pods, b.Pods(workload.Name).On(b.Spare))...)
			}

			b.remove(workload.Name)
			b.Node.Command(nil, "restore").Succeed()
			b.Node.SetCordon(false)
			b.awaitService()
		}
	}
	for _, tool := range tools {
		row(tool.name, "%s, %s", tool.seconds.show(2, "s"), tool.requests.show(0, "requests"))
		if budget {
			row("  replacement to next eviction", "%s", tool.evictionLags.show(0, "ms"))
		}
	}
	row("floor", "%.2f s", floor.Seconds())
	ours := tools[1].seconds.median()
	row("bowout", "%.1f times as fast, %.0f%% above the floor", tools[0].seconds.median()/ours, (ours/floor.Seconds()-1)*100)
}

// evictionLags are the milliseconds from the start of each replacement to the eviction that it allows.
func evictionLags(pods, replacements lab.Pods) (all samples) {
	asked := times(pods, func(h lab.History) time.Time { return h.Asked })
	running := slices.DeleteFunc(times(replacements, func(h lab.History) time.Time { return h.Running }), time.Time.IsZero)
	for i, next := range asked[1:] {
		all = append(all, milliseconds(running[i], next))
	}
	return all
}
