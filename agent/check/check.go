// Package check answers whether this host is protected. It gathers facts from
// logind, the running agent, the cluster and the cloud, changes none of them,
// and judges those facts in a pure step.
package check

import (
	"context"
	"slices"

	"bowout/agent/config"
	"bowout/internal/problem"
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
}

// Result is every finding, and what they add up to.
type Result struct {
	Protected bool      `json:"protected"`
	Findings  []Finding `json:"findings"`
}

// Facts is the whole input of Judge.
type Facts struct {
	Host    Host
	Cluster Cluster
	Cloud   Cloud
	// Doubts are the warnings about the settings.
	Doubts []string
}

// Gather reads the facts. What cannot be read is itself a fact, not an error.
func Gather(ctx context.Context, cfg config.Config, api API, bootID string) Facts {
	facts := Facts{Host: readHost(ctx, cfg, bootID), Doubts: cfg.Warnings}
	facts.Cluster = readCluster(ctx, api, cfg, facts.Host)
	var providerID string
	if node := facts.Cluster.Node; node != nil {
		providerID = node.ProviderID
	}
	facts.Cloud = readCloud(ctx, cfg, providerID)
	return facts
}

// Judge turns facts into findings.
func Judge(facts Facts) Result {
	var j judge
	for _, doubt := range facts.Doubts {
		j.add("settings", Warning, problem.SettingIneffective, doubt, "see bowout config")
	}
	j.host(facts.Host)
	j.cluster(facts.Cluster, facts.Host)
	j.cloud(facts.Cloud)
	return Result{
		Protected: !slices.ContainsFunc(j.findings, func(f Finding) bool { return f.Level == Failed }),
		Findings:  j.findings,
	}
}

type judge struct{ findings []Finding }

func (j *judge) add(check string, level Level, code problem.Code, text, fix string) {
	j.findings = append(j.findings, Finding{Check: check, Level: level, Code: code, Text: text, Fix: fix})
}

func (j *judge) ok(check, text string) { j.add(check, OK, "", text, "") }
