package sim

import (
	"context"
	"fmt"
	"time"

	"bowout/agent/trigger"
)

// cloud is one metadata feed.
type cloud struct {
	notice  *trigger.Notice
	failing bool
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
	notice := &trigger.Notice{ID: "event", Advice: w.chance(0.15), Acknowledgeable: w.chance(0.3)}
	lead := w.between(4, 40).Truncate(time.Second)
	if !notice.Advice && w.chance(0.8) {
		notice.At = time.Now().Add(lead)
	}
	w.logf("notice %+v", *notice)
	c.notice, w.history.changedAt, w.history.hadNotice = notice, time.Now(), !notice.Advice
	w.history.noticeAt = span{time.Now(), notice.At}
	w.noteOverlaps()
	c.tell(w)
	if !notice.Advice {
		w.expectLabel(func() bool { return c.notice == notice && w.host.up && w.host.boots == 1 && !w.history.feedFailed })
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
	feed := trigger.Feed{Name: "spot"}
	if c.failing {
		feed.Problem = "no answer"
	} else if c.notice != nil {
		feed.Notices = []trigger.Notice{*c.notice}
		c.delivered = w.agent
	}
	w.agent.feed(feed)
}

type metadata struct{ *process }

func (metadata) Feeds() []string { return []string{"spot"} }

func (m metadata) Run(ctx context.Context, report func(trigger.Feed)) {
	m.submit("feed", func() {
		m.feed = report
		m.w.cloud.tell(m.w)
	})
	<-ctx.Done()
}

func (m metadata) Acknowledge(ctx context.Context, id string) error {
	return blockingCall(ctx, &m.w.engine, "acknowledge", func(reply func(error)) {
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
