package report

import (
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/report/history"
)

// diskTimeout is how long a report that must leave the host waits for the disk.
const diskTimeout = 200 * time.Millisecond

// outgoingReport is the report of a drain, for the Event and the webhook. It does not
// wait for the saved one, since the host is about to go and its disk may be dead.
func (r *Reporter) outgoingReport(node string, drain *pass.DrainStatus) *history.Report {
	report := history.FromDrain(node, r.opts.BootID, drain)
	if whole := !drain.Resumed && history.StartOf(drain).Equal(drain.Started); whole || r.opts.StateDir == "" {
		return report
	}
	// Only the disk knows of the pods that exited before this process began, or in a turn's drain.
	saved := make(chan *history.Report, 1)
	go func() {
		earlier, _ := history.Read(r.store.Path(history.StartOf(drain))) // without it, only those pods are lost
		saved <- earlier
	}()
	select {
	case earlier := <-saved:
		if earlier != nil {
			report.Inherit(earlier)
		}
	case <-time.After(diskTimeout):
	}
	return report
}
