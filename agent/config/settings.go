package config

import (
	"strings"
	"time"

	"bowout/agent/plan"
	"bowout/agent/trigger/condition"
)

// fileSetting names the file, so it is a flag and a variable but not a key.
const fileSetting = "config"

// A kind is how a setting's value is written, and its placeholder in --help.
type kind string

const (
	kindSwitch   kind = "bool"
	kindDuration kind = "duration"
	kindChoice   kind = "choice"
	kindNumber   kind = "number"
	kindName     kind = "name"
	kindPath     kind = "path"
	kindURL      kind = "url"
	kindAddress  kind = "address"
	// kindRules is a list: its flag may repeat, and its key may hold a sequence.
	kindRules kind = "rules"
)

// ruleSeparator joins the items of a list into the form that a variable takes.
const ruleSeparator = "; "

type setting struct {
	name     string
	fallback string
	help     string
	secret   bool
	parser
}

// A parser checks a setting's text and stores it.
type parser struct {
	kind    kind
	choices []string
	apply   func(*Config, string) error
}

// settings is the one table behind the flags, variables, keys and help.
func settings() []setting {
	return []setting{
		{name: "kubeconfig", help: "credentials to use; found if not set",
			parser: into(kindPath, parsePath, func(c *Config, v string) { c.Kubeconfig = v })},
		{name: "node-name", help: "the Node; taken from the credentials if not set",
			parser: into(kindName, parseNodeName, func(c *Config, v string) { c.NodeName = v })},
		{name: "api-server", help: "API server address, in place of the credentials' own",
			parser: into(kindURL, parseURL, func(c *Config, v string) { c.APIServer = v })},

		{name: "window", fallback: "2m", help: "longest time to hold a shutdown",
			parser: into(kindDuration, parseWindow, func(c *Config, v time.Duration) { c.Window = v })},
		{name: "budgets", fallback: "until-deadline", help: "how long disruption budgets hold under a deadline",
			parser: choice(func(c *Config, v string) { c.Policy.Budgets = plan.BudgetMode(v) },
				string(plan.UntilDeadline), string(plan.Always), string(plan.Ignore))},
		{name: "unmanaged-pods", fallback: "evict", help: "what to do with pods that have no controller",
			parser: choice(func(c *Config, v string) { c.Policy.SkipUnmanaged = v == "skip" }, "evict", "skip")},
		{name: "emptydir-pods", fallback: "evict", help: "what to do with pods that have an emptyDir volume",
			parser: choice(func(c *Config, v string) { c.Policy.SkipEmptyDir = v == "skip" }, "evict", "skip")},
		{name: "control-plane-network", fallback: "skip", help: "what to do with the network tier on a control-plane node",
			parser: choice(func(c *Config, v string) { c.Policy.EvictControlPlaneNetwork = v == "evict" }, "evict", "skip")},
		{name: tierRules, help: "put pods in a tier, as TIER:NAMESPACE[:SELECTOR]",
			parser: into(kindRules, parseTierRules, func(c *Config, v []plan.Rule) { c.Policy.Rules = v })},
		{name: "settle", fallback: "0s", help: "pause before the first eviction, for load balancers",
			parser: into(kindDuration, parseDuration, func(c *Config, v time.Duration) { c.Policy.Settle = v })},
		{name: "min-hold", fallback: "0s", help: "least time before the network tier and the release",
			parser: into(kindDuration, parseDuration, func(c *Config, v time.Duration) { c.Policy.MinHold = v })},
		{name: "manage-logind", fallback: "true", help: "raise logind's InhibitDelayMaxSec to the window",
			parser: into(kindSwitch, parseSwitch, func(c *Config, v bool) { c.ManageLogind = v })},
		{name: "clear-dead-pods", fallback: "false", help: "after a boot, delete pods that the shutdown left dead",
			parser: into(kindSwitch, parseSwitch, func(c *Config, v bool) { c.ClearDeadPods = v })},

		{name: "cloud", fallback: "auto", help: "whose termination notices to watch",
			parser: choice(func(c *Config, v string) { c.Cloud = v }, "auto", "none", "aws", "gce", "azure")},
		{name: "metadata-url", help: "metadata service address, in place of the cloud's own",
			parser: into(kindURL, parseURL, func(c *Config, v string) { c.MetadataURL = v })},
		{name: "aws-rebalance", fallback: "false", help: "drain on an AWS rebalance recommendation",
			parser: into(kindSwitch, parseSwitch, func(c *Config, v bool) { c.AWSRebalance = v })},
		{name: "conditions", help: "Node conditions that cause a drain, as TYPE[=STATUS[,DURATION]]",
			parser: into(kindRules, condition.Parse, func(c *Config, v []condition.Rule) { c.Conditions = v })},
		{name: "condition-slots", fallback: "1", help: "how many nodes may be out for a condition at once",
			parser: into(kindNumber, parseSlots, func(c *Config, v int) { c.ConditionSlots = v })},

		{name: "log-level", fallback: "info", help: "least severe lines to log",
			parser: choice(func(c *Config, v string) { c.LogLevel = v }, "debug", "info", "warn", "error")},
		{name: "log-format", fallback: "auto", help: "form of log lines",
			parser: choice(func(c *Config, v string) { c.LogFormat = v }, "auto", "text", "json", "journal")},
		{name: "metrics-address", fallback: "127.0.0.1:9751", help: "where to serve /metrics, /healthz and /readyz, or off",
			parser: into(kindAddress, parseAddress, func(c *Config, v string) { c.MetricsAddress = v })},
		{name: "webhook-url", secret: true, help: "where to post a drain's start, finish and restore",
			parser: into(kindURL, parseSecretURL, func(c *Config, v string) { c.WebhookURL = v })},
		{name: "webhook-format", fallback: "json", help: "form of the webhook's body",
			parser: choice(func(c *Config, v string) { c.WebhookFormat = v }, "json", "slack")},
		{name: "state-dir", fallback: "/var/lib/bowout", help: "where reports are kept across reboots",
			parser: into(kindPath, parseDir, func(c *Config, v string) { c.StateDir = v })},
		{name: "run-dir", fallback: "/run/bowout", help: "where the agents of one host find each other",
			parser: into(kindPath, parseDir, func(c *Config, v string) { c.RunDir = v })},
	}
}

func into[T any](k kind, parse func(string) (T, error), store func(*Config, T)) parser {
	return parser{kind: k, apply: func(c *Config, text string) error {
		value, err := parse(text)
		if err == nil {
			store(c, value)
		}
		return err
	}}
}

func choice(store func(*Config, string), choices ...string) parser {
	p := into(kindChoice, func(text string) (string, error) { return parseChoice(text, choices) }, store)
	p.choices = choices
	return p
}

func settingNamed(name string) (setting, bool) {
	for _, s := range settings() {
		if s.name == name {
			return s, true
		}
	}
	return setting{}, false
}

const variablePrefix = "BOWOUT_"

func variable(name string) string {
	return variablePrefix + strings.ToUpper(strings.ReplaceAll(name, "-", "_"))
}
