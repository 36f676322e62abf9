package kube

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/watch"

	"bowout/agent/engine/pass"
	"bowout/agent/kube/conn"
	"bowout/agent/model"
)

const (
	// firstPage is enough to find a Node that precedes, unless this one is about to be first.
	firstPage = 8
	// fullPage bounds the memory of a list, since only a page of whole Nodes is held at once.
	fullPage = 100
)

// ListPeers lists the Nodes that a claim is judged by. The list is consistent: it has every claim that was stored before it began.
func (c *Client) ListPeers(ctx context.Context, list pass.ListPeers) pass.PeersListed {
	peers, _, err := c.allPeers(ctx, list.For, newPeerReader(list.Parked, list.ZoneLabel))
	if err != nil {
		return pass.PeersListed{For: list.For, Problem: conn.ErrorText(err), Denied: apierrors.IsForbidden(err)}
	}
	return pass.PeersListed{For: list.For, Peers: peers}
}

func peersFor(kind pass.ClaimKind) conn.Request {
	if kind == pass.ForSlot {
		return conn.Get(nodesPath).With(byLabel, model.TurnLabel)
	}
	return conn.Get(nodesPath)
}

// FollowQueue reports what the node waits for until ctx ends, through any failure.
func (c *Client) FollowQueue(ctx context.Context, follow pass.FollowQueue, report func(pass.Event)) {
	// The first in the queue lists every Node, so no failure ends the back-off: only a change of place does.
	session := func(ctx context.Context) (bool, error) { return false, c.followQueueOnce(ctx, follow, report) }
	c.api.ListAndWatch(ctx, conn.Background, session, func(err error) {
		if apierrors.IsForbidden(err) {
			report(pass.QueueSeen{For: follow.For, Denied: "permission to list and watch Nodes: run `bowout manifest | kubectl apply -f -`"})
		} else {
			report(pass.QueueSeen{For: follow.For, Problem: conn.ErrorText(err)})
		}
	})
}

// followQueueOnce returns nil when the node's place in the queue has changed.
func (c *Client) followQueueOnce(ctx context.Context, follow pass.FollowQueue, report func(pass.Event)) error {
	if follow.For == pass.ForSlot {
		return c.followFleet(ctx, follow.For, model.Peer{}, newPeerReader("", ""), report)
	}
	name, err := c.nodeName(ctx)
	if err != nil {
		return err
	}
	var own corev1.Node
	if err := c.get(ctx, &own, nodesPath, name); err != nil {
		return fmt.Errorf("read Node %s: %w", name, err)
	}
	reader := newPeerReader(follow.Parked, follow.ZoneLabel)
	self := reader.read(&own)
	self.Rank = follow.Rank

	var ahead model.Peer
	older := conn.Get(nodesPath).With(byLabel, model.QueueLabel+"<"+strconv.FormatInt(follow.Rank, 10))
	version, err := c.pagePeers(ctx, older, reader, firstPage, func(page []model.Peer) bool {
		ahead = model.NearestPeer(page, self, time.Now())
		return ahead.Name == ""
	})
	switch {
	case err != nil:
		return err
	case ahead.Name == "":
		return c.followFleet(ctx, follow.For, self, reader, report)
	}
	report(pass.QueueSeen{Behind: ahead.Name})
	return c.followPeer(ctx, ahead, self, reader, version)
}

// followPeer watches one Node for as long as it precedes this one.
func (c *Client) followPeer(ctx context.Context, ahead, self model.Peer, reader peerReader, version string) error {
	watching, end := context.WithCancel(ctx)
	defer end()
	expiry := time.AfterFunc(time.Until(ahead.Expires), end)
	defer expiry.Stop()
	err := c.api.Watch(watching, nodeNamed(ahead.Name), version, func(event watch.Event) {
		node, ok := event.Object.(*corev1.Node)
		if !ok {
			return
		}
		if ahead = reader.read(node); event.Type == watch.Deleted || !ahead.Precedes(self, time.Now()) {
			end()
		}
		expiry.Reset(time.Until(ahead.Expires))
	})
	if watching.Err() != nil {
		return nil
	}
	return err
}

// followFleet reports the Nodes that a claim is judged by, for as long as none precedes this one.
func (c *Client) followFleet(ctx context.Context, kind pass.ClaimKind, self model.Peer, reader peerReader, report func(pass.Event)) error {
	listed, version, err := c.allPeers(ctx, kind, reader)
	if err != nil {
		return err
	}
	peers := make(map[string]model.Peer, len(listed))
	for _, peer := range listed {
		peers[peer.Name] = peer
	}
	report(pass.QueueSeen{For: kind, Peers: listed})

	watching, end := context.WithCancel(ctx)
	defer end()
	err = c.api.Watch(watching, peersFor(kind), version, func(event watch.Event) {
		node, ok := event.Object.(*corev1.Node)
		if !ok {
			return
		}
		switch peer := reader.read(node); {
		case event.Type == watch.Deleted:
			delete(peers, peer.Name)
		case peer.Precedes(self, time.Now()):
			end()
			return
		case peer == peers[peer.Name]:
			return
		default:
			peers[peer.Name] = peer
		}
		report(pass.QueueSeen{For: kind, Peers: slices.Collect(maps.Values(peers))})
	})
	if watching.Err() != nil {
		return nil
	}
	return err
}

func (c *Client) allPeers(ctx context.Context, kind pass.ClaimKind, reader peerReader) (peers []model.Peer, version string, err error) {
	version, err = c.pagePeers(ctx, peersFor(kind), reader, fullPage, func(page []model.Peer) bool {
		peers = append(peers, page...)
		return true
	})
	return peers, version, err
}

// pagePeers lists Nodes consistently, a page at a time, for as long as visit asks for more.
func (c *Client) pagePeers(ctx context.Context, from conn.Request, reader peerReader, first int64, visit func([]model.Peer) (more bool)) (version string, err error) {
	err = followPages(from, first, fullPage, func(request conn.Request) (string, error) {
		var list corev1.NodeList
		if err := c.api.Do(ctx, request, &list); err != nil {
			return "", fmt.Errorf("list Nodes: %w", err)
		}
		page := make([]model.Peer, len(list.Items))
		for i := range list.Items {
			page[i] = reader.read(&list.Items[i])
		}
		if version = list.ResourceVersion; !visit(page) {
			return "", nil
		}
		return list.Continue, nil
	})
	return version, err
}

// peerReader reads Nodes as this node's settings have it.
type peerReader struct {
	parked    labels.Selector
	zoneLabel string
}

// newPeerReader takes parked-nodes and reboot-zone-label. A selector that is empty or cannot be read parks no Node.
func newPeerReader(parked, zoneLabel string) peerReader {
	selector, err := labels.Parse(parked)
	if err != nil || selector.Empty() {
		selector = labels.Nothing()
	}
	return peerReader{selector, zoneLabel}
}

func (r peerReader) read(n *corev1.Node) model.Peer {
	facts := factsOf(n)
	facts.Parked, facts.Zone = r.parked.Matches(labels.Set(n.Labels)), model.ZoneOf(n.Labels, r.zoneLabel)
	return model.NewPeer(facts, model.TurnMarksOf(n.Labels, n.Annotations))
}
