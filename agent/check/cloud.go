package check

import (
	"cmp"
	"context"

	"bowout/agent/config"
	"bowout/agent/trigger"
	"bowout/agent/trigger/cloud"
	"bowout/internal/problem"
)

// Cloud is what the metadata service says.
type Cloud struct {
	// Setting is the cloud setting, and Provider what it came to: empty for no cloud.
	Setting, Provider string
	Problem           error
	Feeds             []trigger.Feed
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
		switch {
		case feed.Problem != "":
			j.add("cloud", Warning, cmp.Or(feed.Code, problem.FeedUnreadable), feed.Name+" cannot be read, so its notices would be missed: "+feed.Problem,
				"let this host reach the metadata service, or set cloud to none")
		case len(feed.Notices) == 0:
			j.ok("cloud", feed.Name+" answers, with no notice")
		default:
			j.add("cloud", Note, problem.NoticeListed, feed.Name+" lists a notice: "+feed.Notices[0].Detail, "")
		}
	}
}
