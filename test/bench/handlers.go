package main

import (
	"fmt"
	"os"
	"slices"
	"time"

	"bowout/test/lab"
	"bowout/test/vm/record"
)

// switchedOff is how long the host stays down. A container boots at once, as no machine does.
const switchedOff = 10 * time.Second

// The workloads of the benchmark handlers.
const (
	pair            = "pair"
	solo            = "solo"
	worker          = "worker"
	shipper         = "logs"
	criticalShipper = "critical-logs"
)

// applications has no preStop hook. Four of its five pods are on the node that reboots.
func applications() []lab.Workload {
	return []lab.Workload{
		{Name: pair, Role: lab.Server, Replicas: 2, Spread: true, Start: 2 * time.Second, Stop: time.Second},
		{Name: solo, Role: lab.Server, Replicas: 1, Start: 2 * time.Second, Stop: time.Second},
		{Name: worker, Replicas: 2, Stop: 3 * time.Second},
	}
}

// shippers has one at each priority, since the kubelet orders a shutdown by that alone.
func shippers() []lab.Workload {
	return []lab.Workload{
		{Name: shipper, Kind: lab.DaemonSet, Role: lab.Shipper},
		{Name: criticalShipper, Kind: lab.DaemonSet, Role: lab.Shipper, PriorityClass: "system-node-critical"},
	}
}

// passage is what one reboot did to the workload.
type passage struct {
	start, down, booted, ready, end time.Time
	// requests are by workload.
	requests map[string]lab.Tally
	// These count last lines by shipper. A late one came after the boot, so a node that never returns would lose it.
	lost, late map[string]int
	killed     int
}

func (p passage) failures() []lab.FailedRequest {
	return slices.Concat(p.requests[pair].Failures, p.requests[solo].Failures)
}

// contender is a handler and its runs.
type contender struct {
	handler
	runs []passage
}

func (c contender) show(digits int, figure func(passage) float64) string {
	var all samples
	for _, run := range c.runs {
		all = append(all, figure(run))
	}
	return all.cell(digits)
}

// typical returns the run with the median count of failed requests.
func (c contender) typical() passage {
	runs := slices.SortedFunc(slices.Values(c.runs), func(a, b passage) int { return len(a.failures()) - len(b.failures()) })
	return runs[len(runs)/2]
}

func (b realBench) handlers() {
	contenders := []contender{
		{handler: handler{name: "No handler"}},
		{handler: handler{name: "The kubelet's handler", kubelet: true}},
		{handler: handler{name: "kubectl drain", kubectl: true}},
		{handler: handler{name: "bowout", bowout: lab.Settings{}}},
		{handler: handler{name: "bowout, reading Deployments", bowout: lab.Settings{}, readsDeployments: true}},
	}
	for range b.rounds {
		for i := range contenders {
			c := &contenders[i]
			b.try(c.handler, 2, func(r *trial) { c.runs = append(c.runs, r.underTraffic()) })
		}
	}

	fmt.Printf("Two Services get %d requests a second each, through the other node. The host stays off for %s.\n", lab.RequestRate, switchedOff)
	fmt.Print("Four application pods and two log shippers are on it. Times count from the first command.\n\n")
	tableHead("Handler", "Failed requests, 2 replicas", "Failed requests, 1 replica", "Last log lines lost",
		"Shipped only after the boot", "Either, with a critical shipper", "Pods killed", "Host held, s", "All replicas ready, s")
	for _, c := range contenders {
		tableRow(c.name,
			c.show(0, func(p passage) float64 { return float64(len(p.requests[pair].Failures)) }),
			c.show(0, func(p passage) float64 { return float64(len(p.requests[solo].Failures)) }),
			c.show(0, func(p passage) float64 { return float64(p.lost[shipper]) }),
			c.show(0, func(p passage) float64 { return float64(p.late[shipper]) }),
			c.show(0, func(p passage) float64 { return float64(p.lost[criticalShipper] + p.late[criticalShipper]) }),
			c.show(0, func(p passage) float64 { return float64(p.killed) }),
			c.show(1, func(p passage) float64 { return p.down.Sub(p.start).Seconds() }),
			c.show(1, func(p passage) float64 { return p.ready.Sub(p.start).Seconds() }))
	}
	if b.picture != "" {
		lab.Must(b.t, os.WriteFile(b.picture, drawRequests(contenders), 0o644))
	}
}

func (r *trial) underTraffic() passage {
	workloads := slices.Concat(applications(), shippers())
	for _, w := range workloads {
		r.Create(w)
	}
	r.DeployKubeProxy()
	r.awaitServing(workloads)
	r.Protect(lab.Budget{Name: pair, App: pair, MaxUnavailable: 1})
	var pods lab.Pods
	for _, w := range workloads {
		pods = append(pods, r.Serving(w.Name).On(r.Node)...)
	}
	traffic := map[string]*lab.Traffic{}
	for _, app := range []string{pair, solo} {
		traffic[app] = r.Send(lab.Flow{Address: r.Spare.Address(r.Expose(app, lab.WitnessPort))})
	}
	time.Sleep(quietPeriod)

	r.shutDown()
	time.Sleep(time.Until(r.down.Add(switchedOff)))
	p := passage{start: r.start, down: r.down, booted: time.Now(), requests: map[string]lab.Tally{}, lost: map[string]int{}, late: map[string]int{}}
	r.comeBack()
	r.awaitServing(workloads)
	// The routes follow the pods, and a shipper that is back reads what logs are left.
	time.Sleep(quietPeriod)
	p.end = time.Now()
	for app, flow := range traffic {
		p.requests[app] = flow.Stop()
	}

	seen := r.Witnessed(r.start)
	for _, w := range applications() {
		for _, started := range seen.Of(w.Name, record.Ready) {
			if started.At.After(p.ready) {
				p.ready = started.At
			}
		}
	}
	for _, pod := range pods {
		if len(seen.OfPod(pod).Of(pod.App, record.Exit)) == 0 {
			p.killed++
		}
		if pod.App == shipper || pod.App == criticalShipper {
			continue
		}
		for _, w := range shippers() {
			switch shipped := seen.Of(w.Name, record.Shipped).Where(func(line record.Record) bool { return line.Text == record.LastLine(pod.Name) }); {
			case len(shipped) == 0:
				p.lost[w.Name]++
			case shipped[0].At.After(r.down):
				p.late[w.Name]++
			}
		}
	}
	return p
}

func (r *trial) awaitServing(workloads []lab.Workload) {
	for _, w := range workloads {
		r.wait(w.Name+" to serve", func() bool { return len(r.Serving(w.Name)) == max(w.Replicas, 1) })
	}
}
