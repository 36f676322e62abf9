package check

import (
	"cmp"
	"context"

	"bowout/agent/cloud"
	"bowout/agent/config"
	"bowout/agent/engine/pass"
	"bowout/agent/problem"
)

// Cloud is what the metadata service says.
type Cloud struct {
	// Setting is the cloud setting, and Provider what it came to: empty for no cloud.
	Setting, Provider string
	Problem           error
	Feeds             []pass.Feed
}

// readCloud reads each feed once. Like the agent, it contacts nothing unless
// the settings, the provider ID or the firmware name a cloud.
func readCloud(ctx context.Context, cfg config.Config, providerID string) Cloud {
	c := Cloud{Setting: cfg.Cloud, Provider: cloud.Choose(cfg.Cloud, providerID)}
	if c.Provider == "" {
		return c
	}
	source, err := cloud.New(cloud.Options{Provider: c.Provider, MetadataURL: cfg.MetadataURL, Rebalance: cfg.AWSRebalance})
	c.Problem = err
	if err == nil {
		c.Feeds = source.Probe(ctx)
	}
	return c
}

func (j *judge) cloud(c Cloud) {
	switch {
	case c.Setting == "none":
		j.ok("cloud", "no notices are watched: cloud is none")
	case c.Provider == "":
		j.ok("cloud", "no notices are watched: neither the provider ID nor the firmware names a cloud")
	case c.Problem != nil:
		j.add("cloud", Warning, problem.MetadataURLInvalid, c.Problem.Error(), "correct metadata-url")
	}
	for _, feed := range c.Feeds {
		j.feed(feed)
	}
}

func (j *judge) feed(feed pass.Feed) {
	code := cmp.Or(feed.Code, problem.FeedUnreadable)
	switch {
	case len(feed.Unread) > 0:
		j.add("cloud", Warning, code, feed.Name+" has an entry that is not understood, and would start no drain: "+feed.Problem,
			"look the event up in the cloud's console")
	case feed.Problem != "":
		j.add("cloud", Warning, code, feed.Name+" cannot be read, so its notices would be missed: "+feed.Problem, feedFix(code))
	case feed.Unasked:
		j.ok("cloud", "the metadata service answers; "+feed.Name+" is left to the agent, since a request makes Azure delay restarts for a day")
	case len(feed.Notices) == 0:
		j.ok("cloud", feed.Name+" answers, with no notice")
	}
	for _, notice := range feed.Notices {
		j.add("cloud", Note, problem.NoticeListed, feed.Name+" lists a notice: "+notice.Detail, "")
	}
}

func feedFix(code problem.Code) string {
	switch code {
	case problem.FeedUnreachable:
		return "let this host reach the metadata service, or set cloud to none"
	case problem.FeedThrottled:
		return "try again; if it lasts, find what else on this host polls the metadata service"
	default:
		return "see that cloud and metadata-url are right for this host, or set cloud to none"
	}
}
