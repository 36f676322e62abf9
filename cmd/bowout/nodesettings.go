package main

import (
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"bowout/agent/config"
	"bowout/agent/model"
	"bowout/agent/report"
	"bowout/agent/text"
)

// nodeSettings are the settings that a command goes by for one Node.
type nodeSettings struct {
	config.Config
	// published is false if the Node's agent says nothing, and all are the command's own.
	published bool
	// origin is one line that says where they came from. It does not name the Node.
	origin string
	// unusable names the settings that the agent has and this binary cannot follow. origin says why.
	unusable []string
}

// settingsFor puts the settings that a Node's agent publishes in place of the command's
// own, which loadSettings returned. Only those that the command has a flag for count.
func settingsFor(cmd *cobra.Command, own config.Config, n *model.Node) nodeSettings {
	agent, ok := model.AgentOf(n)
	if !ok {
		return nodeSettings{Config: own, origin: "Using this command's own settings: " + whyUnpublished(n) + "."}
	}
	ownValues := own.Published()
	taken := map[string]string{}
	var overrides, notes, unusable []string
	for _, value := range own.Values {
		theirs, has := agent.Settings[value.Name]
		_, tooLong := agent.TooLong[value.Name]
		switch {
		case !isSettingFlag(cmd, value.Name):
		case overridesNode(cmd, value, n):
			if tooLong || has && theirs != ownValues[value.Name] {
				overrides = append(overrides, value.Name+" ("+value.Where+")")
			}
		case tooLong:
			unusable = append(unusable, value.Name)
			notes = append(notes, "Its "+value.Name+" is too long to publish.")
		case has:
			taken[value.Name] = theirs
			if value.Source != config.FromDefault && theirs != ownValues[value.Name] {
				notes = append(notes, fmt.Sprintf("The %s in %s is not used: --%[1]s overrides the node's.", value.Name, value.Where))
			}
		}
	}
	cfg, refused := own.WithPublished(taken)
	for _, value := range own.Values {
		if err := refused[value.Name]; err != nil {
			unusable = append(unusable, value.Name)
			notes = append(notes, fmt.Sprintf("This binary cannot use its %v.", err))
		}
	}
	origin := fmt.Sprintf("Using the settings that the node's agent (%.60s) publishes", agent.Version)
	if len(overrides) > 0 {
		origin += ", except " + strings.Join(overrides, ", ")
	}
	origin = strings.Join(append([]string{origin + "."}, notes...), " ")
	return nodeSettings{Config: cfg, published: true, origin: text.Clean(origin), unusable: unusable}
}

// overridesNode reports whether a value was given for this run, and so counts before the Node's.
// The default file is not: it is that of this host's agent.
func overridesNode(cmd *cobra.Command, value config.Value, n *model.Node) bool {
	if reported, _ := report.Protection(n); value.Name == "window" && reported > 0 {
		// An agent's own variables and file name a window that logind may not grant.
		return value.Source == config.FromFlag
	}
	fileNamed := cmd.Flags().Changed("config") || os.Getenv("BOWOUT_CONFIG") != ""
	return value.Source == config.FromFlag || value.Source == config.FromEnvironment || value.Source == config.FromFile && fileNamed
}

// isSettingFlag reports whether a command has the flag of a setting.
func isSettingFlag(cmd *cobra.Command, name string) bool {
	return config.IsFlag(cmd.Flags().Lookup(name))
}

func whyUnpublished(n *model.Node) string {
	switch {
	case model.RunsFirstRelease(n):
		return "the node's agent is of the first release, which publishes none"
	case n.Published.Text != "":
		return "the node's last agent did not write what is in " + model.AgentKey
	}
	return "no agent has published the node's"
}
