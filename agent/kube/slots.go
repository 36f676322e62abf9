package kube

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/watch"

	"bowout/agent/engine/pass"
	"bowout/agent/kube/conn"
	"bowout/agent/model"
	"bowout/agent/problem"
)

// A slot is a claim on the node's own Node, which any credentials may write, and also
// a Lease if they may take one, since the first release counts only those.
//
// Only an answer that is Held, or a Problem that is not Denied, may leave either behind:
// after any other the machine does not ask for them to be freed.
const (
	// slotWait bounds one wait for a change, in case the watch misses it.
	slotWait = time.Minute
	// racerWait is how long a claim that is not admitted waits for its racers to withdraw.
	racerWait = 5 * time.Second
)

// slotDeniedError is a reason why these credentials get no slot until an operator acts.
type slotDeniedError string

func (e slotDeniedError) Error() string { return string(e) }

const errNoSlots slotDeniedError = "the credentials may neither list and watch Nodes nor manage Leases in kube-system; " +
	"as an administrator, run `bowout manifest | kubectl apply -f -`"

// slotMemory spares requests. No limit rests on it.
type slotMemory struct {
	// followed is true once Follow has seen the Node, and mayHaveClaim once that has shown a claim or one was written.
	followed, mayHaveClaim atomic.Bool
	// leaseOnly names the Node that last kept this one from draining without a Lease.
	leaseOnly atomic.Pointer[string]
}

func (m *slotMemory) see(own *model.Node) {
	if own != nil && own.Turn.HasSlot() {
		m.mayHaveClaim.Store(true)
	}
	m.followed.Store(true)
}

// TakeSlot takes a free slot, or names the holders. If take.Full is set it only
// waits until the holders are other than those.
func (c *Client) TakeSlot(ctx context.Context, take pass.TakeSlot) pass.SlotAnswered {
	attempt := slotAttempt{client: c, take: take, limit: max(c.options.Slots, 1)}
	holders, err := attempt.run(ctx)
	_, denied := errors.AsType[slotDeniedError](err)
	if gaveUp := !attempt.held && (err == nil || denied); gaveUp && attempt.begun {
		if _, err := c.giveBackSlot(ctx); err != nil {
			return slotProblem(err)
		}
	}
	if err != nil {
		return slotProblem(err)
	}
	return pass.SlotAnswered{Held: attempt.held, Holders: holders}
}

// FreeSlot gives back every slot that the node holds. Denied says that it could take none.
func (c *Client) FreeSlot(ctx context.Context) pass.SlotAnswered {
	// An agent asks this as it starts. A kubelet has no Lease to look for, so its one request shows whether it can count claims.
	if id := c.identity.Load(); id != nil && id.Kubelet && c.neverClaimed() {
		if list, err := c.listSlotClaims(ctx); err != nil || list.listed {
			return slotProblem(err)
		}
	}
	leasesListed, err := c.giveBackSlot(ctx)
	if err != nil || leasesListed || !c.neverClaimed() {
		return slotProblem(err)
	}
	list, err := c.listSlotClaims(ctx)
	if err == nil && !list.listed {
		err = errNoSlots
	}
	return slotProblem(err)
}

func (c *Client) neverClaimed() bool { return c.slots.followed.Load() && !c.slots.mayHaveClaim.Load() }

// giveBackSlot removes the claim before the Lease, so that an admitted claim never lacks its Lease.
func (c *Client) giveBackSlot(ctx context.Context) (leasesListed bool, err error) {
	name, err := c.nodeName(ctx)
	if err != nil {
		return false, err
	}
	if !c.neverClaimed() {
		own, err := c.Node(ctx)
		if err == nil && own.Turn.HasSlot() {
			_, err = c.writeSlotClaim(ctx, own, slotClaim{})
		}
		// The agent and `bowout restore` may both be freeing it.
		if errors.Is(err, ErrNodeChanged) {
			return c.giveBackSlot(ctx)
		}
		if err != nil && problem.CodeOf(err) != problem.NodeMissing {
			return false, err
		}
	}
	return c.deleteSlotLeases(ctx, name)
}

// slotAttempt is one call of TakeSlot.
type slotAttempt struct {
	client *Client
	take   pass.TakeSlot
	limit  int

	own    *model.Node
	leases slotLeases
	list   slotClaimList
	// begun is true if the node has a claim or a Lease, from this attempt or an earlier one.
	begun, hasLease, held bool
}

// run returns the holders if no slot is free. With none, no error and no slot, it is worth asking again.
func (a *slotAttempt) run(ctx context.Context) (holders []string, err error) {
	if err := a.read(ctx); err != nil {
		return nil, err
	}
	switch holders = a.holdersIfFull(a.list.claims); {
	case a.list.listed && slotClaimOf(a.own.Turn).Admitted:
		return nil, a.admit(ctx)
	case !a.leases.listed && !a.list.listed:
		return nil, errNoSlots
	case a.begun:
		// A crash or a lost answer left it. It is judged as a new one would be.
	case a.take.Full != nil && slices.Equal(holders, a.take.Full):
		return nil, a.awaitChange(ctx)
	case a.take.Full != nil:
		return nil, nil
	case holders != nil:
		return holders, nil
	}
	if lost, err := a.takeLease(ctx); err != nil || lost {
		return holders, err
	}
	if !a.hasLease {
		if !a.list.listed {
			return nil, errNoSlots
		}
		if err := a.client.stillLeaseOnly(ctx); err != nil {
			return nil, err
		}
	}
	return a.claim(ctx)
}

func (a *slotAttempt) read(ctx context.Context) (err error) {
	if a.own, err = a.client.Node(ctx); err != nil {
		return err
	}
	if a.own.UID != a.take.NodeUID {
		return fmt.Errorf("the Node %s has been registered anew", a.own.Name)
	}
	a.client.slots.see(a.own)
	if a.leases, err = a.client.listSlotLeases(ctx); err != nil {
		return err
	}
	_, a.hasLease = a.leases.holders(a.own.Name, a.own.UID)
	a.begun = a.hasLease || a.own.Turn.HasSlot()
	a.list, err = a.client.listSlotClaims(ctx)
	return err
}

// holdersIfFull counts a node with both a Lease and a claim once. Slots beyond
// the limit count too: the limit may just have been lowered.
func (a *slotAttempt) holdersIfFull(claims slotClaims) []string {
	limit := claims.limit(a.limit)
	holders, _ := a.leases.holders(a.own.Name, a.own.UID)
	for _, name := range claims.winningClaims(limit) {
		if name != a.own.Name && !slices.Contains(holders, name) {
			holders = append(holders, name)
		}
	}
	if len(holders) < limit {
		return nil
	}
	slices.Sort(holders)
	return holders
}

func (a *slotAttempt) awaitChange(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, slotWait)
	defer cancel()
	var watches sync.WaitGroup
	var leasesErr, claimsErr error
	if a.leases.listed {
		watches.Go(func() {
			defer cancel()
			if err := a.client.api.Watch(ctx, slotLeaseSource(), a.leases.version, func(watch.Event) { cancel() }); ctx.Err() == nil {
				leasesErr = err
			}
		})
	}
	if a.list.listed {
		watches.Go(func() {
			defer cancel()
			claimsErr = a.client.awaitSlotClaims(ctx, a.list, func(claims slotClaims) bool {
				return !slices.Equal(a.holdersIfFull(claims), a.take.Full)
			})
		})
	}
	watches.Wait()
	return a.watchError(errors.Join(leasesErr, claimsErr))
}

func (a *slotAttempt) watchError(err error) error {
	if a.client.credentialsRefused(err) {
		return slotDeniedError(conn.ErrorText(err) + "; `bowout check` says what the credentials lack")
	}
	return err
}

// takeLease does nothing if the credentials may not. lost is true if others have the Leases.
func (a *slotAttempt) takeLease(ctx context.Context) (lost bool, err error) {
	if a.hasLease || !a.leases.listed {
		return false, nil
	}
	if len(a.leases.items) >= a.limit {
		return true, nil
	}
	switch err := a.client.createSlotLease(ctx, a.leases, a.own.Name, a.own.UID); {
	case apierrors.IsAlreadyExists(err):
		return true, nil
	case a.client.credentialsRefused(err):
		return false, nil
	case err != nil:
		return false, err
	}
	a.begun, a.hasLease = true, true
	return false, nil
}

// claim writes the claim and then judges all claims. Of any nodes that go on
// together, the last to claim has then seen them all. No other order keeps the limit.
func (a *slotAttempt) claim(ctx context.Context) (holders []string, err error) {
	if !a.list.listed {
		return nil, a.admit(ctx)
	}
	if !slotClaimOf(a.own.Turn).exists() {
		a.own, err = a.client.writeSlotClaim(ctx, a.own, newSlotClaim(a.limit, false))
		if err != nil {
			return nil, a.goOnByLease(err)
		}
		a.begun = true
	}
	if holders, err = a.verify(ctx); err != nil || holders != nil {
		return holders, err
	}
	// This comes last so that, of a whole fleet with one fault, only the winners read every Node.
	if !a.hasLease {
		if err := a.client.findLeaseOnly(ctx, a.own.Name); err != nil {
			return nil, err
		}
	}
	return nil, a.admit(ctx)
}

// verify returns no holders if the claims fit. If they do not, the keepers wait for
// the rest to withdraw. Were all to withdraw, a race might never have a winner.
func (a *slotAttempt) verify(ctx context.Context) (holders []string, err error) {
	racing, cancel := context.WithTimeout(ctx, racerWait)
	defer cancel()
	name := a.own.Name
	fits := func(claims slotClaims) bool { return len(claims) <= claims.limit(a.limit) }
	keeps := func(claims slotClaims) bool {
		return slices.Contains(claims.winningClaims(claims.limit(a.limit)), name)
	}
	for {
		list, err := a.client.listSlotClaims(ctx)
		switch {
		case err != nil:
			return nil, err
		case !list.listed:
			return nil, errNoSlots
		case !list.claims[name].exists() || list.claims[name] != slotClaimOf(a.own.Turn):
			return nil, fmt.Errorf("the claim in %s and %s on Node %s was changed by someone else", model.TurnLabel, model.SlotKey, name)
		case fits(list.claims):
			return nil, nil
		case !keeps(list.claims) || racing.Err() != nil:
			limit := list.claims.limit(a.limit)
			delete(list.claims, name)
			return list.claims.winningClaims(limit), nil
		}
		err = a.client.awaitSlotClaims(racing, list, func(claims slotClaims) bool { return fits(claims) || !keeps(claims) })
		if err != nil {
			return nil, a.watchError(err)
		}
	}
}

// admit notes on the Node that the slot is held, so that no racer can take it after a crash.
func (a *slotAttempt) admit(ctx context.Context) error {
	_, err := a.client.writeSlotClaim(ctx, a.own, newSlotClaim(a.limit, true))
	a.held = err == nil
	return a.goOnByLease(err)
}

// goOnByLease forgives a refusal of the claim to a node that has a Lease. The
// first release's admission policy does not allow the label, and may still be in force.
func (a *slotAttempt) goOnByLease(err error) error {
	if a.hasLease && conn.AnswerOf(err).Kind == pass.Forbidden {
		a.held = true
		return nil
	}
	return err
}

// credentialsRefused is true only if authorization refused, or NodeRestriction a kubelet.
func (c *Client) credentialsRefused(err error) bool {
	answer, identity := conn.AnswerOf(err), c.identity.Load()
	restricted := identity != nil && identity.Kubelet && answer.Code == problem.AdmissionDenied && !conn.ByAdmission(answer.Detail)
	return answer.Code == problem.APIForbidden || restricted
}

func slotProblem(err error) pass.SlotAnswered {
	if err == nil {
		return pass.SlotAnswered{}
	}
	_, denied := errors.AsType[slotDeniedError](err)
	return pass.SlotAnswered{Problem: conn.ErrorText(err), Denied: denied}
}
