package report

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"bowout/agent/model"
)

// publishingCluster counts the writes that carry the annotation.
type publishingCluster struct {
	*fakeCluster
	refuses   bool
	published int
}

func (*publishingCluster) Publishes(n *model.Node) bool { return n.Published.Text != "" }

func (c *publishingCluster) Publish(ctx context.Context, conditions []model.StatusCondition) (bool, error) {
	c.with(func() { c.published++ })
	if c.refuses {
		return true, errors.New("a policy denies it")
	}
	c.with(func() { c.node.Published.Text = "{}" })
	return false, c.SetConditions(ctx, conditions)
}

func TestTheSettingsAreWrittenOnceForEachNodeAndNeverWhileIdle(t *testing.T) {
	for name, c := range map[string]struct {
		refuses, foreign bool
		perNode          int
	}{"accepted": {perNode: 1}, "refused": {refuses: true, perNode: 1}, "another machine's Node": {foreign: true}} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				cluster := &publishingCluster{fakeCluster: &fakeCluster{}, refuses: c.refuses}
				r := New(Options{Cluster: cluster, Log: NewLogger("info", "text", &safeBuffer{})})
				go r.Run(t.Context())
				for i, uid := range []string{"first", "second"} {
					cluster.with(func() { cluster.node = model.Node{UID: uid} })
					status := protected()
					status.NodeUID, status.Foreign = uid, c.foreign
					r.Status(status)
					time.Sleep(3 * Heartbeat)
					synctest.Wait()
					cluster.with(func() {
						if cluster.published != (i+1)*c.perNode || cluster.writes == 0 {
							t.Errorf("after the %s Node: published %d times, in %d writes", uid, cluster.published, cluster.writes)
						}
					})
				}
			})
		})
	}
}
