package turn

import (
	"slices"

	"bowout/agent/model"
)

// slotClaims are the claims of slots at one moment.
type slotClaims struct {
	// admitted and racing name the Nodes, in order.
	admitted, racing []string
	// limit is the smallest that a claim states, or the asking node's own.
	limit int
}

func newSlotClaims(peers []model.Peer, ownLimit int) slotClaims {
	claims := slotClaims{limit: ownLimit}
	for _, p := range peers {
		switch {
		case !p.Slot.Exists():
			continue
		case p.Slot.Admitted:
			claims.admitted = append(claims.admitted, p.Name)
		default:
			claims.racing = append(claims.racing, p.Name)
		}
		claims.limit = min(claims.limit, p.Slot.Limit)
	}
	slices.Sort(claims.admitted)
	slices.Sort(claims.racing)
	return claims
}

// fit reports whether all the claims together keep the limit. It is all that safety rests on.
func (c slotClaims) fit() bool { return len(c.admitted)+len(c.racing) <= c.limit }

// winners names the nodes that need not withdraw: all that are admitted, and then as many
// by name as fit. This order never says who may go on, since two racers' lists can differ.
func (c slotClaims) winners() []string {
	room := max(c.limit-len(c.admitted), 0)
	return slices.Concat(c.admitted, c.racing[:min(room, len(c.racing))])
}

// holders names the other nodes that have the slots, or is nil if one is free.
// It can name more than the limit, which may just have been lowered.
func (c slotClaims) holders(self string) []string {
	others := slices.DeleteFunc(c.winners(), func(name string) bool { return name == self })
	if len(others) < c.limit {
		return nil
	}
	slices.Sort(others)
	return others
}
