package config

import (
	"strings"
	"time"

	"bowout/agent/cloud"
	"bowout/agent/engine/cause"
	"bowout/agent/engine/plan"
	"bowout/agent/engine/turn"
	"bowout/agent/model"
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
	kindLimit    kind = "limit"
	kindSelector kind = "selector"
	// kindRules is a list: its flag may repeat, and its key may hold a sequence.
	kindRules kind = "rules"
)

// ruleSeparator joins the items of a list into the form that a variable takes.
const ruleSeparator = "; "

type setting struct {
	name        string
	defaultText string
	help        string
	secret      bool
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
			parser: newParser(kindPath, parsePath, func(c *Config, v string) { c.Kubeconfig = v })},
		{name: "node-name", help: "the Node; taken from the credentials if not set",
			parser: newParser(kindName, parseNodeName, func(c *Config, v string) { c.NodeName = v })},
		{name: "api-server", help: "API server address, in place of the credentials' own",
			parser: newParser(kindURL, parseURL, func(c *Config, v string) { c.APIServer = v })},

		{name: "dry-run", defaultText: "false", help: "change nothing, and only report what the agent would have done",
			parser: newParser(kindSwitch, parseSwitch, func(c *Config, v bool) { c.DryRun = v })},
		{name: "window", defaultText: "2m", help: "longest time to hold a shutdown",
			parser: newParser(kindDuration, parseWindow, func(c *Config, v time.Duration) { c.Window = v })},
		{name: "budgets", defaultText: "until-deadline", help: "how long disruption budgets hold under a deadline",
			parser: choice(func(c *Config, v string) { c.Policy.Budgets = model.BudgetMode(v) },
				string(model.UntilDeadline), string(model.Always), string(model.Ignore))},
		{name: "unmanaged-pods", defaultText: "keep", help: "what to do with pods that have no controller",
			parser: choice(func(c *Config, v string) { c.Policy.Unmanaged = plan.Treatment(v) }, "keep", "evict", "skip")},
		{name: "emptydir-pods", defaultText: "evict", help: "what to do with pods that have an emptyDir on disk",
			parser: choice(func(c *Config, v string) { c.Policy.EmptyDir = plan.Treatment(v) }, "evict", "keep", "skip")},
		{name: "control-plane-network", defaultText: "skip", help: "what to do with the network tier on a control-plane node",
			parser: choice(func(c *Config, v string) { c.Policy.EvictControlPlaneNetwork = v == "evict" }, "evict", "skip")},
		{name: tierRules, help: "give pods a tier or budgets=MODE, as TIER:NAMESPACE[:SELECTOR]",
			parser: newParser(kindRules, parseTierRules, func(c *Config, v []plan.Rule) { c.Policy.Rules = v })},
		{name: "settle", defaultText: "0s", help: "pause before the first eviction, for load balancers",
			parser: newParser(kindDuration, parseDuration, func(c *Config, v time.Duration) { c.Policy.Settle = v })},
		{name: "handover", defaultText: "auto", help: "longest pause of the kubelet, in which evicted pods go on serving; auto is 20s before a reboot",
			parser: autoDuration(plan.LongestPause, func(c *Config, v time.Duration, auto bool) {
				c.Policy.Handover, c.Policy.AutoHandover = min(v, plan.LongestPause), auto
			})},
		{name: "min-hold", defaultText: "auto", help: "least time before the network tier and the release; auto is 20s with a LoadBalancer Service",
			parser: autoDuration(plan.AutoMinHold, func(c *Config, v time.Duration, auto bool) { c.Policy.MinHold, c.Policy.AutoMinHold = v, auto })},
		{name: "stop-in-place", defaultText: "auto", help: "when a shutdown stops pods where they are, with no eviction",
			parser: choice(func(c *Config, v string) { c.Policy.InPlace = plan.InPlaceMode(v) },
				string(plan.InPlaceAuto), string(plan.InPlaceAlways), string(plan.InPlaceNever))},
		{name: "runtime-socket", help: "the container runtime's socket; found if not set",
			parser: newParser(kindPath, parseSocket, func(c *Config, v string) { c.RuntimeSocket = v })},
		{name: "manage-logind", defaultText: "true", help: "raise logind's InhibitDelayMaxSec to the window",
			parser: newParser(kindSwitch, parseSwitch, func(c *Config, v bool) { c.ManageLogind = v })},
		{name: "clear-dead-pods", defaultText: "false", help: "after a boot, delete pods that the shutdown left dead",
			parser: newParser(kindSwitch, parseSwitch, func(c *Config, v bool) { c.ClearDeadPods = v })},

		{name: "cloud", defaultText: "auto", help: "whose termination notices to watch",
			parser: choice(func(c *Config, v string) { c.Cloud = v }, "auto", "none", "aws", "gce", "azure", "alibaba", "tencent")},
		{name: "metadata-url", help: "metadata service address, in place of the cloud's own",
			parser: newParser(kindURL, parseURL, func(c *Config, v string) { c.MetadataURL = v })},
		{name: "aws-rebalance", defaultText: "false", help: "drain on an AWS rebalance recommendation",
			parser: newParser(kindSwitch, parseSwitch, func(c *Config, v bool) { c.AWSRebalance = v })},
		{name: "notice-leads", help: "time left after a notice that gives none, as FEED=DURATION",
			parser: newParser(kindRules, cloud.ParseLeads, func(c *Config, v cloud.Leads) { c.NoticeLeads = v })},
		{name: "conditions", help: "Node conditions that cause a drain, as TYPE[=STATUS[,DURATION]]",
			parser: newParser(kindRules, cause.ParseConditionRules, func(c *Config, v []cause.ConditionRule) { c.Conditions = v })},
		{name: "condition-slots", defaultText: "1", help: "how many nodes may be out for a condition at once",
			parser: newParser(kindNumber, parseSlots, func(c *Config, v int) { c.ConditionSlots = v })},

		{name: "reboots", defaultText: "off", help: "which needs the node reboots for, in its turn", parser: rebootMode()},
		{name: "reboot-sentinel", defaultText: "/run/reboot-required; /run/reboot-needed", help: "files that mean that a reboot is needed",
			parser: newParser(kindRules, parseSentinels, func(c *Config, v []string) { c.Reboots.Sentinels = v })},
		{name: "reboot-windows", help: "when a turn may begin, as [DAYS] HH:MM+LENGTH; always if not set",
			parser: newParser(kindRules, turn.ParseWindows, func(c *Config, v []turn.Window) { c.Reboots.Schedule.Windows = v })},
		{name: "time-zone", defaultText: "UTC", help: "the zone of reboot-windows",
			parser: newParser(kindName, parseZone, func(c *Config, v *time.Location) { c.Reboots.Schedule.Zone = v })},
		{name: "max-unavailable", defaultText: "1", help: "how many nodes may be out during a reboot, as a count or a percentage",
			parser: newParser(kindLimit, model.ParseLimit, func(c *Config, v model.Limit) { c.Reboots.Limit = v })},
		{name: "parked-nodes", help: "Nodes that do not count as out when NotReady or cordoned",
			parser: newParser(kindSelector, parseSelector, func(c *Config, v string) { c.Reboots.Parked = v })},
		{name: "reboot-zone-label", defaultText: model.DefaultZoneLabel, help: "the label that all nodes which are out must share, or off",
			parser: newParser(kindName, parseZoneLabel, func(c *Config, v string) { c.Reboots.ZoneLabel = v })},
		{name: "reboot-timeout", defaultText: "30m", help: "longest time for a reboot's drain, and again for the return",
			parser: newParser(kindDuration, parseTimeLimit, func(c *Config, v time.Duration) { c.Reboots.Timeout = v })},
		{name: "reboot-soak", defaultText: "1m", help: "how long a rebooted node must be well before its turn ends",
			parser: newParser(kindDuration, parseDuration, func(c *Config, v time.Duration) { c.Reboots.Soak = v })},
		{name: "hooks-dir", defaultText: "/etc/bowout/hooks.d", help: "where the host keeps the hooks",
			parser: newParser(kindPath, parseDir, func(c *Config, v string) { c.HooksDir = v })},
		{name: "hook-timeout", defaultText: "1m", help: "longest time for one hook",
			parser: newParser(kindDuration, parseTimeLimit, func(c *Config, v time.Duration) { c.HookTimeout = v })},

		{name: "log-level", defaultText: "info", help: "least severe lines to log",
			parser: choice(func(c *Config, v string) { c.LogLevel = v }, "debug", "info", "warn", "error")},
		{name: "log-format", defaultText: "auto", help: "form of log lines",
			parser: choice(func(c *Config, v string) { c.LogFormat = v }, "auto", "text", "json", "journal")},
		{name: "metrics-address", defaultText: "127.0.0.1:9751", help: "where to serve /metrics, /healthz and /readyz, or off",
			parser: newParser(kindAddress, parseAddress, func(c *Config, v string) { c.MetricsAddress = v })},
		{name: "webhook-url", secret: true, help: "where to post a drain's start, finish and restore",
			parser: newParser(kindURL, parseSecretURL, func(c *Config, v string) { c.WebhookURL = v })},
		{name: "webhook-format", defaultText: "json", help: "form of the webhook's body",
			parser: choice(func(c *Config, v string) { c.WebhookFormat = v }, "json", "slack", "teams")},
		{name: "state-dir", defaultText: "/var/lib/bowout", help: "where reports are kept across reboots",
			parser: newParser(kindPath, parseDir, func(c *Config, v string) { c.StateDir = v })},
		{name: "host-root", defaultText: "/", help: "where an agent in a pod sees the host's files",
			parser: newParser(kindPath, parseDir, func(c *Config, v string) { c.HostRoot = v })},
		{name: "run-dir", defaultText: "/run/bowout", help: "where the agents of one host find each other",
			parser: newParser(kindPath, parseDir, func(c *Config, v string) { c.RunDir = v })},
	}
}

func newParser[T any](k kind, parse func(string) (T, error), store func(*Config, T)) parser {
	return parser{kind: k, apply: func(c *Config, text string) error {
		value, err := parse(text)
		if err == nil {
			store(c, value)
		}
		return err
	}}
}

func choice(store func(*Config, string), choices ...string) parser {
	p := newParser(kindChoice, func(text string) (string, error) { return parseChoice(text, choices) }, store)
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
