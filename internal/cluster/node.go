package cluster

import (
	"bowout/internal/node"
	"bowout/internal/pass"
	"bowout/internal/problem"
)

func (c *Cluster) watchedNode(p *pass.Pass, e pass.NodeSeen) pass.Event {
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
func (c *Cluster) stale(seen *node.Node) bool {
	return c.view.Node != nil && seen.Version < c.view.Node.Version
}

// seeNode takes in the Node, which is nil if there is none.
func (c *Cluster) seeNode(p *pass.Pass, seen *node.Node) pass.Event {
	v, before := &c.view, c.view
	same := before.Node != nil && seen != nil && before.Node.UID == seen.UID
	v.Node, v.Heard = seen, true
	if !same {
		before.Node, v.Record, v.Owned = nil, nil, node.Owned{}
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
func (c *Cluster) identify(before, seen *node.Node) {
	v := &c.view
	v.ControlPlane = seen.ControlPlane
	c.here = c.here || seen.BootID == c.options.BootID
	otherKubelet := v.Foreign || before != nil && heartbeatAdvanced(before, seen)
	v.Foreign = otherKubelet && !c.here && !c.options.Command
}

// heartbeatAdvanced reports whether a kubelet has renewed its status. After a reboot
// the Node keeps the old boot's Ready condition, but its heartbeat stops advancing.
func heartbeatAdvanced(before, after *node.Node) bool {
	return after.BootID != "" && after.BootID == before.BootID && after.Ready() &&
		after.Condition("Ready").Heartbeat.After(before.Condition("Ready").Heartbeat)
}

func (c *Cluster) readRecord(p *pass.Pass, before, seen *node.Node) {
	v := &c.view
	if before == nil || before.Marks.Record != seen.Marks.Record {
		var err error
		if v.Record, err = node.ParseRecord(seen.Marks.Record); err != nil {
			p.Warn(pass.NoteMarks, problem.Warn(problem.RecordUnreadable,
				"cannot read the annotation bowout.dev/drain, so the node's marks stay as they are: "+err.Error(),
				"upgrade bowout, or clear them with `bowout restore --force`"))
		}
	}
	if v.Record != nil {
		v.Owned = v.Record.Marks
	}
	v.Owned = node.StillOwned(v.Owned, seen)
}
