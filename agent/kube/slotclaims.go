package kube

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/watch"

	"bowout/agent/kube/conn"
	"bowout/agent/model"
	"bowout/agent/problem"
)

// slotClaim is the annotation model.SlotKey. The zero slotClaim is none.
type slotClaim struct {
	model.SlotClaim

	// Admitted is true once a consistent list has shown that the claim fits. It is never judged again.
	Admitted bool `json:"admitted,omitempty"`
}

// newSlotClaim has a new token, so that a delayed write that rests on an earlier claim fails.
func newSlotClaim(limit int, admitted bool) slotClaim {
	return slotClaim{model.SlotClaim{Token: rand.Text(), Limit: limit}, admitted}
}

// slotClaimOf reads a Node's claim. One that cannot be read allows one node out.
func slotClaimOf(marks model.TurnMarks) slotClaim {
	if marks.Turn == "" || marks.Slot == "" {
		return slotClaim{}
	}
	var claim slotClaim
	if json.Unmarshal([]byte(marks.Slot), &claim) != nil || claim.Token == "" || claim.Limit < 1 {
		return slotClaim{SlotClaim: model.SlotClaim{Token: "unreadable", Limit: 1}}
	}
	return claim
}

func (s slotClaim) exists() bool { return s.Token != "" }

// slotClaims are by the name of the Node.
type slotClaims map[string]slotClaim

func (s slotClaims) see(n *corev1.Node, gone bool) {
	if claim := slotClaimOf(model.TurnMarksOf(n.Labels, n.Annotations)); claim.exists() && !gone {
		s[n.Name] = claim
	} else {
		delete(s, n.Name)
	}
}

// limit is the smallest of own and those that the claims state.
func (s slotClaims) limit(own int) int {
	for _, claim := range s {
		own = min(own, claim.Limit)
	}
	return own
}

// winningClaims names the nodes that need not withdraw: all that are admitted, and then as
// many by name as fit. This order never says who may go on, since two racers' lists can differ.
func (s slotClaims) winningClaims(limit int) []string {
	var keepers []string
	names := slices.Sorted(maps.Keys(s))
	for _, name := range names {
		if s[name].Admitted {
			keepers = append(keepers, name)
		}
	}
	for _, name := range names {
		if !s[name].Admitted && len(keepers) < limit {
			keepers = append(keepers, name)
		}
	}
	return keepers
}

func slotClaimSource() conn.Request { return conn.Get(nodesPath).With(byLabel, model.TurnLabel) }

// slotClaimList is one consistent list of the claims.
type slotClaimList struct {
	// listed is false if the credentials may not list Nodes.
	listed  bool
	version string
	claims  slotClaims
}

func (c *Client) listSlotClaims(ctx context.Context) (slotClaimList, error) {
	var nodes corev1.NodeList
	if err := c.api.Do(ctx, slotClaimSource(), &nodes); c.credentialsRefused(err) {
		return slotClaimList{}, nil
	} else if err != nil {
		return slotClaimList{}, fmt.Errorf("list the Nodes that have the label %s: %w", model.TurnLabel, err)
	}
	list := slotClaimList{listed: true, version: nodes.ResourceVersion, claims: slotClaims{}}
	for i := range nodes.Items {
		list.claims.see(&nodes.Items[i], false)
	}
	return list, nil
}

// awaitSlotClaims watches from a list until done accepts the claims, or ctx ends.
func (c *Client) awaitSlotClaims(ctx context.Context, list slotClaimList, done func(slotClaims) bool) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	claims := maps.Clone(list.claims)
	err := c.api.Watch(ctx, slotClaimSource(), list.version, func(event watch.Event) {
		if n, ok := event.Object.(*corev1.Node); ok {
			claims.see(n, event.Type == watch.Deleted)
		}
		if done(claims) {
			stop()
		}
	})
	if ctx.Err() != nil {
		return nil
	}
	return err
}

// writeSlotClaim replaces the claim that own has, and returns the Node as it is then.
func (c *Client) writeSlotClaim(ctx context.Context, own *model.Node, to slotClaim) (*model.Node, error) {
	c.slots.mayHaveClaim.Store(true)
	for {
		written, err := c.patchNode(ctx, own.Name, slotClaimPatch(own, to))
		if err == nil {
			return written.Node, nil
		}
		err = fmt.Errorf("write %s on Node %s: %w", model.SlotKey, own.Name, err)
		if conn.AnswerOf(err).Code != problem.RequestInvalid {
			return own, err
		}
		// A failed test says nothing of its reason. A reboot's claim may have changed the label.
		now, readErr := c.Node(ctx)
		switch {
		case readErr != nil:
			return own, readErr
		case now.UID != own.UID || now.Turn.Slot != own.Turn.Slot:
			return own, fmt.Errorf("write %s on Node %s: %w", model.SlotKey, own.Name, ErrNodeChanged)
		case slices.Equal(slotClaimPatch(now, to).encode(), slotClaimPatch(own, to).encode()):
			return own, err
		}
		own = now
	}
}

// slotClaimPatch leaves the label to a reboot's claim, if that holds it.
func slotClaimPatch(own *model.Node, to slotClaim) *patch {
	var text []byte
	label := own.Turn.Turn
	if to.exists() {
		text, _ = json.Marshal(to) // it holds only plain values
		label = cmp.Or(label, model.SlotToken)
	} else if label == model.SlotToken {
		label = ""
	}
	p := newPatch(own.UID, own.Shape)
	p.annotations.expect(model.SlotKey, own.Turn.Slot)
	p.annotations.set(model.SlotKey, own.Turn.Slot, string(text))
	p.labels.expect(model.TurnLabel, own.Turn.Turn)
	p.labels.set(model.TurnLabel, own.Turn.Turn, label)
	return p
}
