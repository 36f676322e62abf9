// Package cluster owns what is known of the API server and the Node, and hands
// it to the other parts as a View. It knows nothing of single pods, and asks for no write.
package cluster

import (
	"time"

	"bowout/internal/pass"
	"bowout/internal/problem"
)

// Options say which process this is.
type Options struct {
	BootID string
	// Command is true for a command, which may run on any machine.
	Command bool
}

// Cluster follows the API server and the Node.
type Cluster struct {
	options Options
	view    pass.View
	// here is true once the Node has shown this boot's ID.
	here bool
	// watched is the Node's version as a list or a watch last gave it.
	watched uint64
	// hurried is what the client was last told.
	hurried bool
}

// New returns a Cluster that has heard nothing since now.
func New(options Options, now time.Time) *Cluster {
	return &Cluster{options: options, view: pass.View{SilentSince: now}}
}

// View returns what is known now.
func (c *Cluster) View() pass.View { return c.view }

// Apply takes in an event, and returns the one that follows from it, or nil.
func (c *Cluster) Apply(p *pass.Pass, event pass.Event) pass.Event {
	v := &c.view
	switch e := event.(type) {
	case pass.Identified:
		v.Name, v.Kubelet = e.Node, e.Kubelet
	case pass.RightsSeen:
		v.Denied = e.Missing
	case pass.ClusterLost:
		v.Listed, v.Lost = false, e.Fault
		if v.Lost.Code == "" {
			v.Lost = problem.Fail(problem.ClusterLost, e.Problem, "")
		}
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

func (c *Cluster) listed(p *pass.Pass) pass.Event {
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

func (c *Cluster) answered(p *pass.Pass, answer pass.Answer) {
	// A server that can neither list nor write has lost its storage, and counts as silent.
	storageLost := answer.Kind == pass.ServerError && !c.view.Listed
	c.heard(p, !pass.NotHeard(answer.Kind) && !storageLost)
}

// heard ends a silence, or begins one.
func (c *Cluster) heard(p *pass.Pass, answered bool) {
	if answered {
		c.view.SilentSince = time.Time{}
	} else if c.view.SilentSince.IsZero() {
		c.view.SilentSince = p.Now
	}
}

// Describe adds the Node and the API server to a status.
func (c *Cluster) Describe(status *pass.Status) {
	v := c.view
	status.Reachable = v.Heard && v.Lost.Code == ""
	if v.Node != nil {
		status.Node, status.NodeUID, status.Foreign = v.Node.Name, v.Node.UID, v.Foreign
	}
	if v.Record != nil {
		status.CordonedSince = v.Record.Since
	}
}
