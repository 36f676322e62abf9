// Package check answers whether this host is protected. It gathers facts from
// logind, the running agent, the cluster and the cloud, changes none of them,
// and judges those facts in a pure step.
package check

import (
	"context"
	"slices"
	"strings"

	"bowout/agent/config"
	"bowout/agent/engine/plan"
	"bowout/agent/problem"
)

// Level is how much a finding matters.
type Level string

// The levels. Only Failed means that the host is not protected.
const (
	OK Level = "ok"
	// Note is worth knowing, or could not be checked, and may need nothing done.
	Note    Level = "note"
	Warning Level = "warning"
	Failed  Level = "failed"
)

// Finding is the answer to one question.
type Finding struct {
	// Check is a stable name for the question. Several findings may share it.
	Check string `json:"check"`
	Level Level  `json:"level"`
	// Code is set unless the level is OK.
	Code problem.Code `json:"code,omitempty"`
	Text string       `json:"text"`
	Fix  string       `json:"fix,omitempty"`
	// Listing is true if the text names what an operator has installed, and so is worth showing although it is OK.
	Listing bool `json:"-"`
}

// Result is every finding, and what they add up to.
type Result struct {
	Protected bool      `json:"protected"`
	Findings  []Finding `json:"findings"`
	// Observed is true if the agent has dry-run on. Protected is then false.
	Observed bool `json:"observed,omitempty"`
}

// Facts is the whole input of Judge.
type Facts struct {
	Host    Host
	Cluster Cluster
	Cloud   Cloud
	// InPlace is nil if it was not examined.
	InPlace  *InPlace
	Handover Handover
	Hooks    Hooks
	Forms    Forms
	// Doubts are the warnings about the settings.
	Doubts []string
	// Mistakes is what is wrong with the settings, as this command sees them.
	Mistakes config.Mistakes
}

// Gather reads the facts. What cannot be read is itself a fact, not an error. After a
// mistake in the settings it asks no cluster or cloud that may not have been meant.
func Gather(ctx context.Context, cfg config.Config, mistakes config.Mistakes, api API, bootID string) Facts {
	facts := Facts{Host: readHost(ctx, cfg, bootID), Forms: readForms(), Doubts: cfg.Warnings, Mistakes: mistakes}
	if !mistakes.AffectNode() {
		facts.Cluster = readNode(ctx, api) // first, since the API server's address decides what a stop in place costs
	}
	if !mistakes.Affect("runtime-socket") {
		facts.InPlace = readInPlace(ctx, cfg, facts.Host, api)
	}
	if facts.InPlace == nil || facts.InPlace.Mechanism == "" || facts.InPlace.AgentApart {
		cfg.Policy.InPlace = plan.InPlaceNever // so that the forecast has what evictions would meet
	}
	facts.Handover = ProbeHandover(ctx, cfg, facts.Cluster.Node)
	if !mistakes.Affect("hooks-dir") && !mistakes.Affect("host-root") {
		facts.Hooks = readHooks(cfg, facts.Host)
	}
	if facts.Cluster.Node != nil {
		facts.Cluster = facts.Cluster.withRest(ctx, api, cfg, facts.Host, facts.Handover, facts.InPlace)
	}
	var providerID string
	if node := facts.Cluster.Node; node != nil {
		providerID = node.ProviderID
	}
	if !cloudInDoubt(mistakes) {
		facts.Cloud = readCloud(ctx, cfg, providerID)
	}
	return facts
}

// needsSeal reports whether a drain may evict per-node pods while the kubelet runs, which would start their replacements.
func (f Facts) needsSeal() bool {
	in := f.InPlace
	return in == nil || in.Mechanism == "" || in.Off || in.AgentApart || f.Cloud.Provider != ""
}

func cloudInDoubt(mistakes config.Mistakes) bool {
	return mistakes.AffectNode() || mistakes.Affect("cloud") || mistakes.Affect("metadata-url")
}

// Judge turns facts into findings.
func Judge(facts Facts) Result {
	var j judge
	j.settings(facts)
	j.host(facts.Host)
	j.forms(facts.Forms, facts.Host.Holder)
	j.inPlace(facts.InPlace)
	j.handover(facts.Handover)
	j.hooks(facts.Hooks)
	const unchecked, fix = "not examined, since the mistake affects its settings", "correct them, and check again"
	if facts.Mistakes.AffectNode() {
		j.add("node", Note, problem.SettingsInvalid, unchecked, fix)
	} else {
		j.cluster(facts.Cluster, facts.Host, facts.needsSeal())
		j.requests(facts.Cluster, facts.Handover)
	}
	if cloudInDoubt(facts.Mistakes) {
		j.add("cloud", Note, problem.SettingsInvalid, unchecked, fix)
	} else {
		j.cloud(facts.Cloud)
	}
	return Result{
		Protected: !slices.ContainsFunc(j.findings, func(f Finding) bool { return f.Level == Failed }),
		Findings:  j.findings,
		Observed:  facts.Host.observed(),
	}
}

func (j *judge) settings(facts Facts) {
	const fix = "correct that, then restart the agent"
	switch err, h := facts.Mistakes.Err(), facts.Host; {
	case facts.Mistakes.OnlyReboots():
		for line := range strings.SplitSeq(err.Error(), "\n") {
			j.add("settings", Warning, problem.SettingsInvalid, "this mistake turns reboots off: "+line, fix)
		}
	case err != nil:
		level := Failed
		if h.Verdict != nil && h.Verdict.Protected {
			level = Warning // It runs on the settings that it read at its start.
		}
		for line := range strings.SplitSeq(err.Error(), "\n") {
			j.add("settings", level, problem.SettingsInvalid, "no agent can start with this mistake: "+line, fix)
		}
	case h.LastMistake != "":
		// The unit's own flags and variables are not this command's.
		j.add("settings", Failed, problem.SettingsInvalid, "at the agent's last start, "+h.LastMistake, fix)
	}
	for _, doubt := range facts.Doubts {
		j.add("settings", Warning, problem.SettingIneffective, doubt, "see bowout config")
	}
}

type judge struct{ findings []Finding }

func (j *judge) add(check string, level Level, code problem.Code, text, fix string) {
	j.findings = append(j.findings, Finding{Check: check, Level: level, Code: code, Text: text, Fix: fix})
}

func (j *judge) ok(check, text string) { j.add(check, OK, "", text, "") }
