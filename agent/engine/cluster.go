package engine

import (
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/model"
	"bowout/agent/problem"
)

// clusterOptions say which process this is.
type clusterOptions struct {
	BootID string
	// Command is true for a command, which may run on any machine.
	Command bool
}

// cluster follows the API server and the Node.
type cluster struct {
	options clusterOptions
	view    pass.View
	// here is true once the Node has shown this boot's ID.
	here bool
	// watched is the Node's version as a list or a watch last gave it.
	watched uint64
	// urgent is what the client was last told.
	urgent bool
}

// newCluster returns a Cluster that has heard nothing since now.
func newCluster(options clusterOptions, now time.Time) *cluster {
	return &cluster{options: options, view: pass.View{SilentSince: now}}
}

// View returns what is known now.
func (c *cluster) View() pass.View { return c.view }

// Apply takes in an event, and returns the one that follows from it, or nil.
func (c *cluster) Apply(p *pass.Pass, event pass.Event) pass.Event {
	v := &c.view
	switch e := event.(type) {
	case pass.Identified:
		v.Name, v.Kubelet = e.Node, e.Kubelet
	case pass.RightsSeen:
		v.Denied = e.Missing
	case pass.ClusterLost:
		v.Listed, v.Lost = false, e.Problem
		c.heard(p, e.Busy)
	case pass.PodsListed:
		return c.listed(p)
	case pass.PodSeen, pass.PodGone:
		c.heard(p, true)
	case pass.Answered:
		c.answered(p, e.Answer)
	case pass.NodeSeen:
		c.heard(p, true)
		return c.watchedNode(p, e)
	case pass.Marked:
		c.answered(p, e.Answer)
		if e.Node != nil && !c.stale(e.Node) {
			return c.seeNode(p, e.Node)
		}
	case pass.TurnWritten:
		if e.Node != nil && !c.stale(e.Node) {
			return c.seeNode(p, e.Node)
		}
	}
	return nil
}

func (c *cluster) listed(p *pass.Pass) pass.Event {
	v := &c.view
	wasLost := v.Lost.Code != ""
	v.Listed, v.EverListed, v.Lost = true, true, problem.Problem{}
	c.heard(p, true)
	if !wasLost {
		return nil
	}
	v.Regained = p.Now
	return pass.ClusterRegained{}
}

func (c *cluster) answered(p *pass.Pass, answer pass.Answer) {
	// A server that can neither list nor write has lost its storage, and counts as silent.
	storageLost := answer.Kind == pass.ServerError && !c.view.Listed
	c.heard(p, !pass.NotHeard(answer.Kind) && !storageLost)
}

// heard ends a silence, or begins one.
func (c *cluster) heard(p *pass.Pass, answered bool) {
	if answered {
		c.view.SilentSince = time.Time{}
	} else if c.view.SilentSince.IsZero() {
		c.view.SilentSince = p.Now
	}
}

// Describe adds the Node and the API server to a status.
func (c *cluster) Describe(status *pass.Status) {
	v := c.view
	status.Reachable = v.Heard && v.Lost.Code == ""
	if v.Node != nil {
		status.Node, status.NodeUID, status.Foreign = v.Node.Name, v.Node.UID, v.Foreign
	}
	if v.Record != nil {
		status.CordonedSince = v.Record.Since
	}
}

// Reconnect tells the client whether every second counts, and has it relist when the
// pods known cannot be trusted. That changes the View.
func (c *cluster) Reconnect(p *pass.Pass, demand pass.Demand, progress pass.Progress, marks pass.Marks) {
	if c.options.Command {
		return // its client is new, and always urgent
	}
	relist := progress.Fresh || c.shouldProbeAPI(p, demand, progress)
	// A node that is cordoned and empty is drained in the very pass that asks for the relist.
	on := relist || progress.UnderWay() || !progress.Deadline.IsZero() || marks.Restoring
	if on != c.urgent || relist {
		c.urgent = on
		p.Do(pass.Reconnect{On: on})
	}
	if relist {
		// Distrust the pod list until the relist: the old watch may have died silently.
		c.view.Listed = false
		c.heard(p, false)
	}
}

// shouldProbeAPI reports whether a shutdown is halfway to giving up on an API server
// that may be well. One lost answer, with quiet watches, looks like an outage.
func (c *cluster) shouldProbeAPI(p *pass.Pass, demand pass.Demand, progress pass.Progress) bool {
	holdsHost := !demand.Signal.IsZero() && progress.UnderWay()
	silentWithWatches := c.view.Listed && !c.view.SilentSince.IsZero()
	if !holdsHost || !silentWithWatches {
		return false
	}
	return p.DueOrWake(c.view.SilentSince.Add(pass.GiveUpAfter / 2))
}

func (c *cluster) watchedNode(p *pass.Pass, e pass.NodeSeen) pass.Event {
	if e.Node != nil {
		// A list can be older than the answer to a write. It is older than the
		// watch before it only if etcd was restored from a backup.
		rewound := e.Listed && e.Node.Version < c.watched
		c.watched = e.Node.Version
		if c.stale(e.Node) && !rewound {
			return nil
		}
	}
	return c.seeNode(p, e.Node)
}

// stale reports whether a newer Node is known, as when the watch is behind the answer to a write.
func (c *cluster) stale(seen *model.Node) bool {
	return c.view.Node != nil && seen.Version < c.view.Node.Version
}

// seeNode takes in the Node, which is nil if there is none.
func (c *cluster) seeNode(p *pass.Pass, seen *model.Node) pass.Event {
	v, before := &c.view, c.view
	same := before.Node != nil && seen != nil && before.Node.UID == seen.UID
	v.Node, v.Heard = seen, true
	if !same {
		before.Node, v.Record, v.Owned = nil, nil, model.OwnedMarks{}
	}
	if seen != nil {
		c.identify(before.Node, seen)
		c.readRecord(p, before.Node, seen)
	}
	switch {
	case before.Heard && !same:
		return pass.NodeReplaced{}
	case !before.Heard && v.Record != nil:
		return pass.RecordInherited{Record: v.Record}
	case before.Record != nil && seen.Marks.Record == "":
		return pass.RecordRemoved{Record: before.Record, Cordoned: seen.Marks.Cordoned}
	}
	return nil
}

// identify works out whose Node it is. before is nil unless it is the same object.
func (c *cluster) identify(before, seen *model.Node) {
	v := &c.view
	v.ControlPlane = seen.ControlPlane
	c.here = c.here || seen.BootID == c.options.BootID
	otherKubelet := v.Foreign || before != nil && heartbeatAdvanced(before, seen)
	v.Foreign = otherKubelet && !c.here && !c.options.Command
}

// heartbeatAdvanced reports whether a kubelet has renewed its status. After a reboot
// the Node keeps the old boot's Ready condition, but its heartbeat stops advancing.
func heartbeatAdvanced(before, after *model.Node) bool {
	return after.BootID != "" && after.BootID == before.BootID && after.Ready() &&
		after.Condition("Ready").Heartbeat.After(before.Condition("Ready").Heartbeat)
}

func (c *cluster) readRecord(p *pass.Pass, before, seen *model.Node) {
	v := &c.view
	if before == nil || before.Marks.Record != seen.Marks.Record {
		var err error
		if v.Record, err = model.ParseRecord(seen.Marks.Record); err != nil {
			p.Warn(pass.NoteMarks, problem.Warn(problem.RecordUnreadable,
				"cannot read the annotation bowout.dev/drain, so the node's marks stay as they are: "+err.Error(),
				"upgrade bowout, or clear them with `bowout restore --force`"))
		}
	}
	if v.Record != nil {
		v.Owned = v.Record.Marks
	}
	v.Owned = model.StillOwned(v.Owned, seen)
}
