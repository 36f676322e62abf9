package agent

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"bowout/agent/engine/pass"
)

// silentCluster never answers, so the loop has nothing else to ask of it.
type silentCluster struct{ ClusterReader }

func (silentCluster) Follow(ctx context.Context, _ func(pass.Event)) { <-ctx.Done() }

// scriptedHost is a host that does what its function does.
type scriptedHost func(report func(pass.Host))

func (h scriptedHost) Run(_ context.Context, report func(pass.Host)) { h(report) }

type reporter struct{ last pass.Status }

func (*reporter) Note(pass.Note)              {}
func (r *reporter) Status(status pass.Status) { r.last = status }

func TestWhatHappensJustBeforeTheExitIsReported(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, exit := context.WithCancel(t.Context())
		defer exit()
		var told reporter
		DryRun{Cluster: silentCluster{}, FindCloud: func(string) Feeds { return nil }, Reporter: &told, Host: scriptedHost(func(report func(pass.Host)) {
			// The first status has gone out, and the next is not due before the exit.
			time.Sleep(time.Millisecond)
			report(pass.Host{Known: true, Locked: true})
			time.Sleep(time.Millisecond)
			exit()
		})}.Run(ctx)
		if !told.last.Host.Locked {
			t.Errorf("the last status is %+v", told.last)
		}
	})
}

func TestTheLoopFeedsTheWatchdog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, exit := context.WithTimeout(t.Context(), 35*time.Second)
		defer exit()
		fed := 0
		DryRun{
			Cluster: silentCluster{}, FindCloud: func(string) Feeds { return nil }, Reporter: &reporter{}, Host: scriptedHost(func(func(pass.Host)) {}),
			Watchdog: Watchdog{Alive: func() { fed++ }, Every: 10 * time.Second},
		}.Run(ctx)
		if fed != 3 {
			t.Errorf("it was fed %d times, want 3", fed)
		}
	})
}
