package inplace

import (
	"context"
	"slices"
	"syscall"
	"testing"
	"time"

	"bowout/agent/engine/pass"
)

func TestAnExitIsReportedOnlyOnceItIsSeen(t *testing.T) {
	for name, c := range map[string]struct {
		uid             string
		noScopes, exits bool
		lag             time.Duration
		want            []string
	}{
		"by its scope, before the runtime knows": {uid: "web", exits: true, lag: time.Hour, want: []string{"web"}},
		"by the runtime, under cgroupfs":         {uid: "web", exits: true, noScopes: true, want: []string{"web"}},
		"not while it runs":                      {uid: "web"},
		"not while it runs under cgroupfs":       {uid: "web", noScopes: true},
		"not of a pod that the runtime lacks":    {uid: "other", exits: true},
	} {
		t.Run(name, func(t *testing.T) {
			n := newNode(t)
			app := &fakeContainer{name: "app", lag: c.lag}
			n.addPod("web", app)
			n.addPod("logs", &fakeContainer{name: "shipper"})
			n.edit(func() { n.noScopes = c.noScopes })
			ctx, giveUp := context.WithCancel(t.Context())
			defer giveUp()
			lists := 0
			n.fault("ListContainers", func(context.Context) error {
				n.edit(func() {
					switch lists++; {
					case lists == 2 && c.exits:
						app.receive(syscall.SIGTERM)
					case lists == 4:
						giveUp()
					}
				})
				return nil
			})
			got := n.process().AwaitStopped(ctx, pass.AwaitStopped{UIDs: []string{c.uid}, Until: time.Now().Add(time.Minute)})
			if !slices.Equal(got.UIDs, c.want) {
				t.Errorf("%q have stopped, want %q", got.UIDs, c.want)
			}
		})
	}
}
