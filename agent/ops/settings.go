// Package ops holds what the commands share. The packages below it do the commands' work, and know nothing of cobra.
package ops

import (
	"fmt"
	"strings"

	"github.com/spf13/pflag"

	"bowout/agent/config"
	"bowout/agent/model"
	"bowout/agent/report"
	"bowout/agent/text"
	"bowout/systemd"
)

// Settings are a command's own settings, and how they were given.
type Settings struct {
	config.Config
	Flags *pflag.FlagSet
	// FileNamed is true if a flag or a variable named the file.
	FileNamed bool
}

// NodeSettings are the settings that a command goes by for one Node.
type NodeSettings struct {
	config.Config
	// Published is false if the Node's agent says nothing, and all are the command's own.
	Published bool
	// Origin is one line that says where they came from. It does not name the Node.
	Origin string
	// Unusable names the settings that the agent has and this binary cannot follow. Origin says why.
	Unusable []string
}

// For puts the settings that a Node's agent publishes in place of the command's
// own. Only those that the command has a flag for count.
func (own Settings) For(n *model.Node) NodeSettings {
	agent, ok := model.AgentOf(n)
	if !ok {
		return NodeSettings{Config: own.Config, Origin: "Using this command's own settings: " + whyUnpublished(n) + "."}
	}
	ownValues := own.Published()
	taken := map[string]string{}
	var overrides, notes, unusable []string
	for _, value := range own.Values {
		theirs, has := agent.Settings[value.Name]
		_, tooLong := agent.TooLong[value.Name]
		switch {
		case !config.IsFlag(own.Flags.Lookup(value.Name)):
		case own.overridesNode(value, n):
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
	return NodeSettings{Config: cfg, Published: true, Origin: text.Clean(origin), Unusable: unusable}
}

// ForMany returns a For that works out only once the settings that many Nodes share.
func (own Settings) ForMany() func(*model.Node) NodeSettings {
	// likeness is all that For reads of a Node.
	type likeness struct {
		text, stamp string
		hasWindow   bool
	}
	known := map[likeness]NodeSettings{}
	return func(n *model.Node) NodeSettings {
		window, _ := report.Protection(n)
		like := likeness{n.Published.Text, n.Published.Stamp, window > 0}
		if _, ok := known[like]; !ok {
			known[like] = own.For(n)
		}
		return known[like]
	}
}

// overridesNode reports whether a value was given for this run, and so counts before the Node's.
// The default file is not: it is that of this host's agent.
func (own Settings) overridesNode(value config.Value, n *model.Node) bool {
	if reported, _ := report.Protection(n); value.Name == "window" && reported > 0 {
		// An agent's own variables and file name a window that logind may not grant.
		return value.Source == config.FromFlag
	}
	return value.Source == config.FromFlag || value.Source == config.FromEnvironment || value.Source == config.FromFile && own.FileNamed
}

func whyUnpublished(n *model.Node) string {
	if n.Published.Text != "" {
		return "the node's last agent did not write what is in " + model.AgentKey
	}
	return "no agent has published the node's"
}

// IsThisHost reports whether the Node has this host's boot ID.
func IsThisHost(node *model.Node) bool {
	bootID, err := systemd.BootID()
	return err == nil && bootID == node.BootID
}
