package cause

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/model"
	"bowout/agent/problem"
)

// feeds is what the cloud's feeds list.
type feeds struct {
	// chosen is true once it is known which feeds there are.
	chosen bool
	all    []*feed
}

type feed struct {
	pass.Feed
	// heard is true once the feed has been read. Notices then holds the last
	// good reading, so that an error neither raises nor withdraws anything.
	heard bool
	// fulfilled has the IDs of listed notices that the last boot dealt with.
	fulfilled []string
}

func (f *feeds) choose(names []string) {
	*f = feeds{chosen: true}
	for _, name := range names {
		f.all = append(f.all, &feed{Feed: pass.Feed{Name: name}})
	}
}

func (f *feeds) named(name string) *feed {
	if i := slices.IndexFunc(f.all, func(f *feed) bool { return f.Name == name }); i >= 0 {
		return f.all[i]
	}
	return nil
}

// unlisted reports whether a notice is known not to be listed.
func (f *feeds) unlisted(cause model.Cause) bool {
	name, id, _ := strings.Cut(cause.ID, "/")
	feed := f.named(name)
	if feed == nil {
		return f.chosen
	}
	if !feed.heard || id != "" && slices.Contains(feed.Unread, id) {
		return false
	}
	return !slices.ContainsFunc(feed.Notices, func(n pass.Notice) bool { return model.KeyOf(feed.cause(n)) == model.KeyOf(cause) })
}

func (f *feed) see(p *pass.Pass, seen pass.Feed) {
	f.seeHealth(p, seen)
	if seen.Problem != "" && len(seen.Unread) == 0 {
		return
	}
	for _, listed := range seen.Notices {
		if drainStart(listed).After(p.Now) && !slices.Contains(f.Notices, listed) {
			p.Tell(pass.NoteCause, "the cloud plans %s for %s; the drain starts %s before",
				listed.Detail, listed.At.UTC().Format(time.RFC3339), noticeLead)
		}
	}
	f.Notices, f.Unread, f.heard = seen.Notices, seen.Unread, true
	f.fulfilled = slices.DeleteFunc(f.fulfilled, func(id string) bool {
		return !slices.ContainsFunc(f.Notices, func(n pass.Notice) bool { return n.ID == id })
	})
}

func (f *feed) seeHealth(p *pass.Pass, seen pass.Feed) {
	if seen.Problem == "" {
		if f.Problem != "" {
			p.Tell(pass.NoteHealth, "the cloud feed %s can be read again", f.Name)
		}
		f.Problem, f.Code = "", ""
		return
	}
	code, text := cmp.Or(seen.Code, problem.FeedUnreadable), "cannot read the cloud feed "+f.Name
	if len(seen.Unread) > 0 {
		text = "the cloud feed " + f.Name + " has an entry that is not understood, and only its others are followed"
	}
	if code != f.Code {
		p.Warn(pass.NoteHealth, problem.Warn(code, text+": "+seen.Problem, ""))
	}
	f.Problem, f.Code = seen.Problem, code
}

// drainStart is when the drain for a notice starts, or long ago if it starts at once.
func drainStart(listed pass.Notice) time.Time {
	if listed.Imminent {
		return time.Time{}
	}
	return listed.At.Add(-noticeLead)
}

func (f *feed) cause(listed pass.Notice) model.Cause {
	cause := model.Cause{Kind: model.Notice, ID: f.Name + "/" + listed.ID, Detail: listed.Detail}
	if listed.Advice {
		cause.Kind = model.Advice
	}
	return cause
}
