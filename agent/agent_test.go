package agent_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"bowout/agent"
	"bowout/agent/engine/pass"
)

// silentCluster never answers, so the loop has nothing else to ask of it.
type silentCluster struct{ agent.Cluster }

func (silentCluster) Follow(ctx context.Context, _ func(pass.Event)) { <-ctx.Done() }

// scriptedHost is a host that does what its function does.
type scriptedHost func(report func(pass.Host))

func (h scriptedHost) Run(_ context.Context, report func(pass.Host)) { h(report) }
func (scriptedHost) ReleaseBy(time.Time)                             {}

type reporter struct{ last pass.Status }

func (*reporter) Note(pass.Note)              {}
func (r *reporter) Status(status pass.Status) { r.last = status }

func TestWhatHappensJustBeforeTheExitIsReported(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, exit := context.WithCancel(t.Context())
		defer exit()
		var told reporter
		agent.Agent{Cluster: silentCluster{}, Reporter: &told, Host: scriptedHost(func(report func(pass.Host)) {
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
