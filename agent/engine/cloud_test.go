package engine_test

import (
	"testing"
	"time"

	"bowout/agent/engine"
	"bowout/agent/engine/pass"
	"bowout/agent/model"
)

func TestANoticeStartsFifteenMinutesAheadAndKeepsDaemonSetsUntilTheirReserve(t *testing.T) {
	r := newRig(t, engine.Options{}, app("web"), daemon("logs"))
	r.list(pass.Notice{ID: "maintenance", At: r.now.Add(time.Hour)})
	r.pass(45*time.Minute - s)
	r.want(r.inService(), "no drain yet")
	r.pass(s)
	r.exit(r.wantStops("web"))
	r.pass(15*time.Minute - 12*s)
	r.wantStops("")
	r.pass(s)
	r.exit(r.wantStops("logs"))
	r.want(r.node.Marks.Tainted, "every mark")
	wantEqual(r, "every mark", r.node.Marks.Seal, "boot-1")
	r.want(r.node.Marks.Excluded, "every mark")

	r.pass(5*time.Minute + 11*s)
	marks := r.node.Marks
	r.want(marks.Cordoned, "only the cordon once the host has outlived the notice")
	r.want(!marks.Tainted, "only the cordon once the host has outlived the notice")
	wantEqual(r, "only the cordon once the host has outlived the notice", marks.Seal, "")
	r.want(!marks.Excluded, "only the cordon once the host has outlived the notice")
	r.list()
	r.want(r.inService(), "a restore on withdrawal")
}

func TestACloudThatWaitsIsToldOnceTheNodeIsEmpty(t *testing.T) {
	r := newRig(t, engine.Options{}, app("web"), daemon("logs"))
	r.list(pass.Notice{ID: "reboot", At: r.now.Add(10 * time.Minute), Acknowledgeable: true})
	r.exit(r.wantStops("web"))
	wantEqual(r, "no word to the cloud yet", len(take[pass.Acknowledge](r)), 0)
	r.exit(r.wantStops("logs"))
	wantEqual(r, "an acknowledgement", len(take[pass.Acknowledge](r)), 1)
	r.send(pass.Acknowledged{ID: "reboot", Problem: "500"})
	r.pass(s)
	wantEqual(r, "another after a failure", len(take[pass.Acknowledge](r)), 1)
}

func TestAFeedThatFailsWithdrawsNothingEvenAcrossARestart(t *testing.T) {
	r := newRig(t, engine.Options{})
	r.list(pass.Notice{ID: "spot", At: r.now.Add(2 * time.Minute)})
	failure := pass.FeedSeen{Feed: pass.Feed{Name: "spot", Problem: "time-out"}}
	r.send(failure)
	r.restart(nil)
	r.send(failure)
	r.want(r.node.Marks.Cordoned, "the node still going down")
	r.want(r.node.Marks.Excluded, "the node still going down")
}

func TestANoticeStillListedAfterTheBootDrainsAgainOnlyOnceItHasEnded(t *testing.T) {
	r := newRig(t, engine.Options{})
	notice := pass.Notice{ID: "spot"}
	r.list(notice)
	r.pass(2 * time.Minute)
	r.options.BootID, r.node.BootID = "boot-2", "boot-2"
	for range 2 {
		r.restart(nil)
		r.list(notice)
		r.want(r.inService(), "no second drain")
	}
	r.list()
	wantEqual(r, "no mark at all", r.node.Marks, model.Marks{})
	r.list(notice)
	r.want(r.node.Marks.Cordoned, "a drain for the new event")
}

func TestAShutdownAfterAnOutlivedNoticeGetsAWholeWindow(t *testing.T) {
	r := newRig(t, engine.Options{})
	r.list(pass.Notice{ID: "spot", At: r.now.Add(30 * s)})
	r.pass(time.Minute)
	r.arrive(app("late"))
	r.shutDown(time.Minute)
	wantEqual(r, "a graceful stop", r.wantStops("late")[0].Grace, 10*s)
	r.want(!r.released(), "a graceful stop")
}

func TestAFailingFeedIsWarnedOfOnceAndItsRecoveryIsTold(t *testing.T) {
	r := newRig(t, engine.Options{})
	r.list()
	wantEqual(r, "no word of a feed that works", r.noted(pass.NoteHealth), 0)
	for range 2 {
		r.send(pass.FeedSeen{Feed: pass.Feed{Name: "spot", Problem: "time-out"}})
	}
	wantEqual(r, "one warning", r.noted(pass.NoteHealth), 1)
	wantEqual(r, "one warning", r.warned(pass.NoteHealth), 1)
	wantEqual(r, "the problem in the status", r.m.Status().Feeds[0].Problem, "time-out")
	r.list()
	wantEqual(r, "word of the recovery", r.noted(pass.NoteHealth), 2)
	wantEqual(r, "word of the recovery", r.warned(pass.NoteHealth), 1)
}

func TestAFeedThatWasNotChosenIsIgnored(t *testing.T) {
	r := newRig(t, engine.Options{})
	r.send(pass.FeedSeen{Feed: pass.Feed{Name: "other", Notices: []pass.Notice{{ID: "x"}}}})
	r.want(r.inService(), "no drain")
}

func TestADistantNoticeIsAnnouncedOnce(t *testing.T) {
	r := newRig(t, engine.Options{})
	notice := pass.Notice{ID: "maintenance", At: r.now.Add(time.Hour)}
	r.list(notice)
	r.list(notice)
	wantEqual(r, "one note and no drain", r.noted(pass.NoteCause), 1)
	r.want(r.inService(), "one note and no drain")
}

func TestANoticesDeadline(t *testing.T) {
	for name, c := range map[string]struct{ lead, want time.Duration }{
		"is its time":                    {90 * s, 90 * s},
		"is a window if that has passed": {-time.Hour, time.Minute},
		"or leaves no second of grace":   {2 * s, time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, engine.Options{}, app("web"))
			want := r.now.Add(c.want)
			r.list(pass.Notice{ID: "spot", At: r.now.Add(c.lead)})
			r.pass(s)
			r.send()
			r.wantTime("a deadline in "+c.want.String(), r.drain().Deadline, want)
		})
	}
}

func TestANoticeThatIsBroughtForwardTightensTheDrain(t *testing.T) {
	r := newRig(t, engine.Options{}, app("web"), daemon("logs"))
	r.list(pass.Notice{ID: "spot", At: r.now.Add(10 * time.Minute)})
	r.wantStops("web")
	r.pass(s)
	r.list(pass.Notice{ID: "spot", At: r.now.Add(61 * s)})
	r.wantTime("the same drain, with the new deadline", r.drain().Deadline, r.now.Add(61*s))
	wantEqual(r, "the same drain, with the new deadline", r.noted(pass.NoteStarted), 1)
	stops, after := next[pass.Stop](r)
	r.want(stops[0].Delete, "a last safe moment that follows from the new deadline")
	wantEqual(r, "a last safe moment that follows from the new deadline", after, 40*s)
}

func TestANoticeThatIsPutOffEndsTheDrain(t *testing.T) {
	r := newRig(t, engine.Options{}, app("web"))
	r.list(pass.Notice{ID: "spot", At: r.now.Add(10 * time.Minute)})
	r.list(pass.Notice{ID: "spot", At: r.now.Add(24 * time.Hour)})
	r.want(r.inService(), "a restore")
	wantEqual(r, "a restore", r.drain().Outcome, pass.OutcomeCancelled)
}

func TestWithdrawingTheEarlierOfTwoNoticesBeginsADrainForTheLater(t *testing.T) {
	r := newRig(t, engine.Options{}, app("web"))
	soon, late := pass.Notice{ID: "a", At: r.now.Add(time.Minute)}, pass.Notice{ID: "b", At: r.now.Add(10 * time.Minute)}
	r.list(soon, late)
	r.wantTime("one drain, under the earlier deadline", r.drain().Deadline, soon.At)
	wantEqual(r, "one drain, under the earlier deadline", len(r.drain().Causes), 2)
	r.pass(5 * s)
	r.list(late)
	r.wantTime("a new drain", r.drain().Deadline, late.At)
	r.wantTime("a new drain", r.drain().Started, r.now)
	r.want(!r.drain().Resumed, "a new drain")
}

func TestAdviceDrainsWorkloadsWithNoDeadline(t *testing.T) {
	r := newRig(t, engine.Options{}, app("web"), daemon("logs"))
	advice := pass.Notice{ID: "rebalance", Advice: true, At: r.now.Add(time.Minute), Acknowledgeable: true}
	r.list(advice)
	r.exit(r.wantStops("web"))
	r.pass(time.Hour)
	r.wantStops("")
	r.want(r.drain().Deadline.IsZero(), "a node that is not going down")
	r.want(r.record().Causes[0].Deadline.IsZero(), "a node that is not going down")
	r.want(!r.node.Marks.Excluded, "a node that is not going down")
	r.want(r.told("no deadline"), "word of that")
	wantEqual(r, "no word to the cloud, and no warning", len(take[pass.Acknowledge](r)), 0)
	wantEqual(r, "no word to the cloud, and no warning", r.warned(pass.NoteCause), 0)
	r.options.BootID, r.node.BootID = "boot-2", "boot-2"
	r.restart(nil)
	r.want(r.node.Marks.Cordoned, "the cordon kept across a boot, while the feed is unread")
	r.list()
	r.want(r.inService(), "a restore on withdrawal")
}

func TestALiftedCordonDismissesANoticeOnlyOnceTheHostHasOutlivedIt(t *testing.T) {
	r := newRig(t, engine.Options{})
	r.list(pass.Notice{ID: "spot"})
	r.changeNode(uncordon)
	r.want(r.node.Marks.Cordoned, "the cordon put back")
	wantEqual(r, "the cordon put back", r.node.Marks.Handled, "")
	r.pass(10 * time.Minute)
	wantEqual(r, "one warning that the host is still up, and no deadline", r.warned(pass.NoteCause), 1)
	r.want(r.drain().Deadline.IsZero(), "one warning that the host is still up, and no deadline")
	r.changeNode(uncordon)
	r.want(r.inService(), "the operator's decision to stand")
	wantEqual(r, "the operator's decision to stand", r.said("was lifted"), 1)
}

func TestANoticeDrainsOnlyOnceTheNodeHasBeenRead(t *testing.T) {
	r := newRig(t, engine.Options{}, app("web"))
	r.start()
	r.send(host(nil), pass.FeedsChosen{Names: []string{"spot"}})
	r.list(pass.Notice{ID: "spot"})
	wantEqual(r, "no drain, since the notice may have been handled before the boot", r.noted(pass.NoteStarted), 0)
	r.connect()
	r.wantStops("web")
}

func TestARecordedNoticeStandsUntilItsFeedIsKnownToBeOff(t *testing.T) {
	r := newRig(t, engine.Options{})
	r.list(pass.Notice{ID: "spot"})
	r.start()
	r.connect()
	r.want(r.node.Marks.Cordoned, "the cordon kept while the feeds are being chosen")
	r.send(pass.FeedsChosen{})
	r.want(r.inService(), "a restore")
}

func TestTheCloudIsToldOnlyOnceTheRecordIsWrittenAndUntilItHears(t *testing.T) {
	r := newRig(t, engine.Options{}, app("web"))
	r.list(pass.Notice{ID: "a", At: r.now.Add(10 * time.Minute), Acknowledgeable: true},
		pass.Notice{ID: "b", At: r.now.Add(10 * time.Minute), Acknowledgeable: true}, pass.Notice{ID: "c", At: r.now.Add(10 * time.Minute)})
	r.holdWrites = true
	r.exit(r.wantStops("web"))
	wantEqual(r, "no word before the record", len(take[pass.Acknowledge](r)), 0)
	r.finishWrite()
	wantEqual(r, "word of the two events that can be told", len(take[pass.Acknowledge](r)), 2)
	r.send(pass.Acknowledged{ID: "a"})
	for range 3 {
		r.send(pass.Acknowledged{ID: "b", Problem: "500"})
		told, after := next[pass.Acknowledge](r)
		wantEqual(r, "a retry of the one that failed, after a wait", len(told), 1)
		wantEqual(r, "a retry of the one that failed, after a wait", told[0].ID, "b")
		wantOrder(r, "a retry of the one that failed, after a wait", after, ">=", 500*ms)
		wantOrder(r, "a retry of the one that failed, after a wait", after, "<=", 3*s)
	}
	wantEqual(r, "one note for each", r.warned(pass.NoteCause), 1)
	wantEqual(r, "one note for each", r.said("told the cloud"), 1)
}

func TestALiftedCordonDismissesAdviceWhoseFeedIsUnread(t *testing.T) {
	r := newRig(t, engine.Options{})
	r.list(pass.Notice{ID: "rebalance", Advice: true})
	r.restart(nil)
	r.changeNode(uncordon)
	r.want(r.inService(), "the operator's decision to stand")
}

func TestWithdrawingANoticeLeavesAConditionADrainWithNoDeadline(t *testing.T) {
	r := newRig(t, watching(0), app("web"))
	r.list(pass.Notice{ID: "spot"})
	r.setCondition("A", "True")
	r.pass(s)
	r.list()
	r.want(r.drain().Deadline.IsZero(), "a new drain")
	r.wantTime("a new drain", r.drain().Started, r.now)
	r.want(!r.told("deadline is now"), "a new drain")
}

func TestACloudThatNoLongerWaitsIsNotTold(t *testing.T) {
	r := newRig(t, engine.Options{}, app("web"))
	r.list(pass.Notice{ID: "reboot", Acknowledgeable: true})
	r.list(pass.Notice{ID: "reboot"})
	r.exit(r.wantStops("web"))
	wantEqual(r, "no word to the cloud", len(take[pass.Acknowledge](r)), 0)
}

func TestANoticeWithNoTimeDrainsAtOnceUnderItsFeedsLead(t *testing.T) {
	for name, c := range map[string]struct {
		notice pass.Notice
		in     time.Duration
		gpus   bool
		want   time.Duration
	}{
		"the lead":              {notice: pass.Notice{Lead: 30 * s, GPULead: time.Hour}, want: 30 * s},
		"the lead with GPUs":    {notice: pass.Notice{Lead: 30 * s, GPULead: time.Hour}, gpus: true, want: time.Hour},
		"one lead for all":      {notice: pass.Notice{Lead: 30 * s}, gpus: true, want: 30 * s},
		"a time that is past":   {notice: pass.Notice{Lead: 30 * s}, in: -s, want: 30 * s},
		"a time from elsewhere": {notice: pass.Notice{Lead: 30 * s, Imminent: true}, in: 40 * time.Minute, want: 40 * time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, engine.Options{}, app("web"))
			r.changeNode(func(n *model.Node) { n.GPUs = c.gpus })
			if c.notice.ID = "event"; c.in != 0 {
				c.notice.At = r.now.Add(c.in)
			}
			r.list(c.notice)
			r.wantStops("web")
			r.wantTime("a deadline in "+c.want.String(), r.drain().Deadline, r.now.Add(c.want))
		})
	}
}

func TestANoticeWithNoDeadlineGetsOneOnlyFromTheShutdown(t *testing.T) {
	r := newRig(t, engine.Options{}, app("web"), daemon("logs"))
	r.list(pass.Notice{ID: "Terminated", NoDeadline: true})
	r.exit(r.wantStops("web"))
	r.pass(time.Hour)
	r.wantStops("")
	r.want(r.drain().Deadline.IsZero(), "no deadline and no warning")
	wantEqual(r, "no deadline and no warning", r.record().Causes[0].Kind, model.Notice)
	wantEqual(r, "no deadline and no warning", r.warned(pass.NoteCause), 0)
	shutdown := r.shutDown(time.Minute)
	r.wantStops("logs")
	r.wantTime("the shutdown's deadline", r.drain().Deadline, shutdown.Deadline)
}

// rebootAfter has the host reboot some time after a notice, and its kubelet report.
func (r *rig) rebootAfter(notice pass.Notice, d time.Duration) {
	r.list(notice)
	r.pass(d)
	r.node.BootID, r.pods = "boot-2", append(r.pods, app("web"))
	r.reboot()
	r.wantStops("")
}

func TestANoticeThatIsStillToComeOutlivesABoot(t *testing.T) {
	for name, notice := range map[string]pass.Notice{
		"with a lead": {ID: "a", Lead: time.Hour}, "with no deadline": {ID: "a", NoDeadline: true},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, engine.Options{})
			r.rebootAfter(notice, time.Minute)
			deadline := r.record().Causes[0].Deadline
			r.want(r.node.Marks.Cordoned, "the cordon kept while the feed is unread")
			wantEqual(r, "the cordon kept while the feed is unread", r.node.Marks.Handled, "")
			r.list(notice)
			r.wantStops("web")
			r.wantTime("a new drain under the old deadline", r.drain().Deadline, deadline)
			r.want(!r.drain().Resumed, "a new drain under the old deadline")
		})
	}
}

func TestABootFulfilsANoticeAheadOfItsRecordedDeadline(t *testing.T) {
	for name, notice := range map[string]pass.Notice{
		"that any boot ends":  {ID: "a", Lead: time.Hour, EndsAtBoot: true},
		"whose time was past": {ID: "a", Lead: time.Hour, At: time.Unix(1, 0)},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, engine.Options{})
			r.rebootAfter(notice, time.Minute)
			for range 2 {
				r.list(notice)
				r.wantStops("")
				r.want(r.inService(), "a restore, which the agent's restart does not undo")
				r.restart(nil)
			}
			r.list()
			r.list(notice)
			r.wantStops("web")
		})
	}
}

func TestANoticeFromAnEarlierBootEndsAtItsTimeIfItsFeedStaysSilent(t *testing.T) {
	r := newRig(t, engine.Options{})
	r.rebootAfter(pass.Notice{ID: "a", Lead: 10 * time.Minute}, time.Minute)
	r.pass(9 * time.Minute)
	r.want(r.inService(), "a restore, and no word on the feed's health")
	wantEqual(r, "a restore, and no word on the feed's health", len(r.m.Status().Feeds), 0)
}

func TestALingeringNoticeDrainsOnlyIfThisBootHadBegunTo(t *testing.T) {
	r := newRig(t, engine.Options{})
	r.list(pass.Notice{ID: "healed", EndsAtBoot: true, Lingering: true})
	r.want(r.inService(), "no drain, and word of why")
	wantEqual(r, "no drain, and word of why", r.said("taken to be over"), 1)
	r.list(pass.Notice{ID: "next", EndsAtBoot: true})
	r.restart(nil)
	r.list(pass.Notice{ID: "next", EndsAtBoot: true, Lingering: true})
	r.want(r.node.Marks.Cordoned, "the drain kept across the agent's restart")
}

func TestAnEntryThatIsNotUnderstoodHidesNoOther(t *testing.T) {
	r := newRig(t, engine.Options{})
	partly := func(unread string, notices ...pass.Notice) {
		r.send(pass.FeedSeen{Feed: pass.Feed{Name: "spot", Problem: "unreadable event", Unread: []string{unread}, Notices: notices}})
	}
	partly("odd", pass.Notice{ID: "a"})
	r.want(r.node.Marks.Cordoned, "a drain and a warning")
	wantEqual(r, "a drain and a warning", r.warned(pass.NoteHealth), 1)
	r.want(r.told("only its others are followed"), "no claim that the whole feed is lost")
	r.want(!r.told("cannot read the cloud feed"), "no claim that the whole feed is lost")
	partly("a")
	r.want(r.node.Marks.Cordoned, "no withdrawal by its own garbled entry")
	partly("odd")
	r.want(r.inService(), "a restore on withdrawal")
}

func TestAFeedThatCanBeReadAgainSaysSoOnce(t *testing.T) {
	r := newRig(t, engine.Options{})
	r.send(pass.FeedSeen{Feed: pass.Feed{Name: "spot", Problem: "refused"}})
	r.list()
	r.list()
	wantEqual(r, "word of the recovery", r.said("can be read again"), 1)
}

func TestANoticeThatLingersIsToldOnceAndCountsAgainOnceItWasUnlisted(t *testing.T) {
	r := newRig(t, engine.Options{}, app("web"))
	r.list(pass.Notice{ID: "stop", Lingering: true})
	r.send()
	wantEqual(r, "word of it", r.said("the cloud still lists"), 1)
	r.list()
	r.list(pass.Notice{ID: "stop"})
	r.wantStops("web")
}

func TestANoticeThatLosesItsDeadlineIsNotSaidToBeOutlived(t *testing.T) {
	r := newRig(t, engine.Options{}, app("web"))
	r.list(pass.Notice{ID: "stop"})
	r.list(pass.Notice{ID: "stop", NoDeadline: true})
	r.wantTime("the deadline", r.drain().Deadline, time.Time{})
	wantEqual(r, "word of a host that is still up", r.said("still up"), 0)
}
