package sim

import (
	"context"
	"fmt"
	"time"

	"bowout/agent/engine/pass"
)

// cloud is one metadata feed.
type cloud struct {
	notice  *pass.Notice
	failing bool
	// garbled is true if the feed also lists an entry that is not understood.
	garbled bool
	// boot is the one in which the notice came.
	boot string
	// delivered is the agent that was last told of the notice.
	delivered *process
}

func (c *cloud) setFailing(w *world, failing bool) {
	if c.failing == failing {
		return
	}
	w.logf("the feed fails: %t", failing)
	c.failing, w.history.feedFailed = failing, true
	w.see("feed fails during a notice", c.notice != nil)
	c.tell(w)
}

func (c *cloud) announce(w *world) {
	notice := &pass.Notice{ID: "event", Advice: w.chance(0.15), Acknowledgeable: w.chance(0.3)}
	lead := w.between(4, 40).Truncate(time.Second)
	switch {
	case notice.Advice:
	case w.chance(0.7):
		notice.At = time.Now().Add(lead)
	case w.chance(0.3):
		notice.NoDeadline, notice.Acknowledgeable = true, false
	default:
		notice.Lead, notice.EndsAtBoot = lead, w.chance(0.5)
	}
	c.garbled, c.boot = w.chance(0.2), w.host.bootID
	w.see("notice beside a garbled entry", c.garbled)
	w.logf("notice %+v", *notice)
	c.notice, w.history.changedAt, w.history.hadNotice = notice, time.Now(), !notice.Advice && !notice.NoDeadline
	w.history.noticeAt = span{time.Now(), notice.At}
	w.noteOverlaps()
	c.tell(w)
	if w.history.hadNotice {
		w.timeHooks(time.Now().Add(lead), func() bool { return c.notice == notice || c.failing })
		w.expectLabel(func() bool { return c.notice == notice && w.host.up && w.host.boots == 1 && !w.history.feedFailed })
	}
	if !notice.Advice && w.chance(0.2) {
		lead = 4 * time.Second // someone reboots the host ahead of it
	}
	if notice.Advice || w.chance(0.2) {
		return // the machine outlives it
	}
	boot := w.host.boots
	w.after(lead-w.between(0, 4), func() {
		if c.notice == notice && w.host.boots == boot {
			w.shutDown()
		}
	})
}

func (c *cloud) withdraw(w *world) {
	if c.notice != nil {
		w.logf("the notice is withdrawn")
		c.notice, w.history.changedAt = nil, time.Now()
		c.tell(w)
	}
}

func (c *cloud) tell(w *world) {
	if w.agent == nil || w.agent.feed == nil {
		return
	}
	feed := pass.Feed{Name: "spot"}
	if c.failing {
		feed.Problem = "no answer"
	} else if c.notice != nil {
		feed.Notices = []pass.Notice{*c.notice}
		c.delivered = w.agent
		c.expectAfterBoot(w)
	}
	if c.garbled && !c.failing {
		feed.Problem, feed.Unread = "unreadable event", []string{"other"}
	}
	w.agent.feed(feed)
}

// expectAfterBoot requires a notice that is still to come to keep the node cordoned in a later boot.
func (c *cloud) expectAfterBoot(w *world) {
	notice, agent := c.notice, w.agent
	if c.boot == w.host.bootID || notice.Advice {
		return
	}
	w.after(2*time.Second, func() {
		toCome := notice.NoDeadline || time.Until(notice.At) > time.Second
		undisturbed := w.agent == agent && w.history.healthyAPI && !w.history.operatorInterfered
		if c.notice != notice || !toCome || !undisturbed {
			return
		}
		w.see("notice outlives a boot", true)
		if !w.node.Marks.Cordoned {
			w.fail(5, "a boot dismissed a notice that is still to come")
		}
	})
}

type metadata struct{ *process }

func (metadata) Feeds() []string { return []string{"spot"} }

func (m metadata) Run(ctx context.Context, report func(pass.Feed)) {
	m.submit("feed", func() {
		m.feed = report
		m.w.cloud.tell(m.w)
	})
	<-ctx.Done()
}

func (m metadata) Acknowledge(ctx context.Context, id string) error {
	return blockingCall(ctx, &m.w.scheduler, "acknowledge", func(reply func(error)) {
		if m.w.chance(0.3) {
			reply(fmt.Errorf("event %s: no answer", id))
			return
		}
		reply(nil)
		if !m.dead && m.w.cloud.notice != nil {
			m.w.after(time.Second, m.w.shutDown)
		}
	})
}
