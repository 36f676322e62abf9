package main

import (
	"fmt"
	"time"

	"bowout/test/lab"
	"bowout/test/vm/record"
)

// held times a reboot of a full node. Replacements have nowhere to start, since they would take the same cores.
func (b realBench) held() {
	const app = "web"
	workload := lab.Workload{Name: app, Role: lab.Idle, Replicas: 50, Stop: time.Second}
	rows := []*struct {
		handler
		firstSignal, lastSignal, lastExit, lastGone, released, down samples
	}{
		{handler: handler{name: "The kubelet's handler", kubelet: true}},
		{handler: handler{name: "bowout", bowout: lab.Settings{}}},
		{handler: handler{name: "bowout, all in place", bowout: lab.Settings{"stop-in-place": "always"}}},
	}
	for range b.rounds {
		for _, row := range rows {
			b.try(row.handler, 1, func(r *trial) {
				r.Create(workload)
				r.awaitServing([]lab.Workload{workload})
				time.Sleep(quietPeriod)
				pods := r.Serving(app)
				r.shutDown()
				announced, released := r.Host.Delay(r.start)
				signals, exits := r.Witnessed(r.start).Of(app, record.SIGTERM), r.Witnessed(r.start).Of(app, record.Exit)
				if len(exits) != workload.Replicas {
					r.t.Fatalf("%d of %d pods exited by themselves", len(exits), workload.Replicas)
				}
				add := func(to *samples, at time.Time) { *to = append(*to, at.Sub(announced).Seconds()) }
				add(&row.firstSignal, signals[0].At)
				add(&row.lastSignal, signals[len(signals)-1].At)
				add(&row.lastExit, exits[len(exits)-1].At)
				if pods.Gone() { // only an eviction removes a pod
					add(&row.lastGone, lastGone(pods))
				}
				add(&row.released, released)
				add(&row.down, r.down)
			})
		}
	}

	fmt.Print("Seconds from logind's signal. A ratio is to the kubelet's handler.\n\n")
	tableHead("Handler", "First SIGTERM", "Last SIGTERM", "Last exit", "Last pod removed", "Lock released", "Ratio", "Host down", "Ratio")
	for _, row := range rows {
		ratio := func(own, kubelets samples) string { return fmt.Sprintf("%.2f", own.median()/kubelets.median()) }
		tableRow(row.name, row.firstSignal.cell(2), row.lastSignal.cell(2), row.lastExit.cell(2), row.lastGone.cell(2),
			row.released.cell(2), ratio(row.released, rows[0].released), row.down.cell(2), ratio(row.down, rows[0].down))
	}
}
