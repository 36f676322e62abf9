// Package config reads, defaults and validates bowout's settings. Each setting
// is a flag, a BOWOUT_* variable and a key in a file, in that order of
// precedence. The package is handed the flags and the environment, and touches
// nothing but the file.
package config

import (
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"time"

	"github.com/spf13/pflag"

	"bowout/agent/cloud"
	"bowout/agent/engine/cause"
	"bowout/agent/engine/plan"
	"bowout/agent/engine/turn"
)

// DefaultFile is read if it exists and no other file is named.
const DefaultFile = "/etc/bowout/config.yaml"

// Config is the validated settings.
type Config struct {
	Kubeconfig string
	// Context is only ever a flag, as in kubectl.
	Context   string
	NodeName  string
	APIServer string

	Window        time.Duration
	Policy        plan.Policy
	ManageLogind  bool
	ClearDeadPods bool
	// RuntimeSocket is a path, or empty if the socket is to be found.
	RuntimeSocket string

	Cloud          string
	MetadataURL    string
	AWSRebalance   bool
	NoticeLeads    cloud.Leads
	Conditions     []cause.ConditionRule
	ConditionSlots int

	// DryRun has the agent change nothing, and only say what it would have done.
	DryRun  bool
	Reboots turn.Settings
	// HostRoot is the directory under which the host's files are seen.
	HostRoot    string
	HooksDir    string
	HookTimeout time.Duration

	LogLevel  string
	LogFormat string
	// MetricsAddress is empty if the listener is off.
	MetricsAddress string
	// WebhookURL is a secret.
	WebhookURL    string
	WebhookFormat string
	StateDir      string
	RunDir        string

	Listing
}

// Listing is the settings for display, with secrets masked.
type Listing struct {
	// File is the file that was read, or empty if there was none.
	File   string  `json:"file,omitempty"`
	Values []Value `json:"settings"`
	// Warnings are about input that is valid but probably not what was meant.
	Warnings []string `json:"warnings,omitempty"`
}

// Source is the kind of place that a value came from.
type Source string

// The sources, from the strongest to the weakest.
const (
	FromFlag        Source = "flag"
	FromEnvironment Source = "environment"
	FromFile        Source = "file"
	FromDefault     Source = "default"
)

// Value is one setting as it took effect.
type Value struct {
	Name   string `json:"name"`
	Value  string `json:"value"`
	Source Source `json:"source"`
	// Where is the flag, the variable, or the file and line.
	Where string `json:"where,omitempty"`
}

// rawValue is a setting's unparsed text, with the source that it came from.
type rawValue struct {
	text   string
	source Source
	where  string
}

// layer holds one source's values, by setting name.
type layer map[string]rawValue

// Load returns the settings, or an error that lists every mistake. The flags may
// hold any subset of those that AddFlags defines.
func Load(flags *pflag.FlagSet, environ []string) (Config, error) {
	return load(flags, environ, DefaultFile)
}

// LoadDespiteMistakes returns the settings as far as they can be read. Where a value
// is bad, the next weaker source or the default stands in for it.
func LoadDespiteMistakes(flags *pflag.FlagSet, environ []string) (Config, Mistakes) {
	return loadDespiteMistakes(flags, environ, DefaultFile)
}

func load(flags *pflag.FlagSet, environ []string, defaultFile string) (Config, error) {
	cfg, mistakes := loadDespiteMistakes(flags, environ, defaultFile)
	if err := mistakes.Err(); err != nil {
		return Config{}, err
	}
	return cfg, nil
}

func loadDespiteMistakes(flags *pflag.FlagSet, environ []string, defaultFile string) (Config, Mistakes) {
	fromFlags := readFlags(flags)
	fromEnv, warnings, envErr := readEnvironment(environ)

	named, ok := fromFlags[fileSetting]
	if !ok {
		named = fromEnv[fileSetting]
	}
	path := named.text
	if path == "" {
		path = defaultFile
	}
	fromFile, fileErr := readFile(path)
	if named.text == "" && errors.Is(fileErr, fs.ErrNotExist) {
		path, fileErr = "", nil
	}

	cfg, err := resolve(fromFile, fromEnv, fromFlags)
	cfg.File = path
	cfg.Context, _ = flags.GetString(contextFlag) // a command that reads no kubeconfig has none
	cfg.Warnings = slices.Concat(warnings, cfg.warnings())
	return cfg, Mistakes{errors.Join(fileErr, envErr, err)}
}

// resolve applies the layers, weakest first. An overridden value is checked
// too, or it would stop the agent on the day that the override is removed.
func resolve(layers ...layer) (Config, error) {
	var cfg Config
	var errs []error
	for _, s := range settings() {
		effective := rawValue{text: s.defaultText, source: FromDefault}
		errs = append(errs, s.apply(&cfg, effective.text))
		for _, l := range layers {
			g, ok := l[s.name]
			if !ok {
				continue
			}
			effective = g
			if err := s.apply(&cfg, g.text); err != nil {
				errs = append(errs, about(g.errorAt(s.name, err), s.name))
			}
		}
		if s.secret && effective.text != "" {
			effective.text = "(secret)"
		}
		cfg.Values = append(cfg.Values, Value{Name: s.name, Value: effective.text, Source: effective.source, Where: effective.where})
	}
	return cfg, errors.Join(errs...)
}

func (g rawValue) errorAt(name string, err error) error {
	// An indentation mistake can fold the webhook's URL into another key's value.
	text := HideURLs(err.Error())
	if g.source == FromFile {
		return fmt.Errorf("%s: %s: %s", g.where, name, text)
	}
	return fmt.Errorf("%s: %s", g.where, text)
}

// HideURLs cuts each URL in a message short, since a webhook's is a secret.
func HideURLs(text string) string {
	return regexp.MustCompile(`://[^\s"]+`).ReplaceAllString(text, "://...")
}

func (c Config) warnings() []string {
	var warnings []string
	warnIf := func(holds bool, text string) {
		if holds {
			warnings = append(warnings, text)
		}
	}
	warnIf(c.Policy.Settle >= c.Window, "settle is not shorter than window, so it will be cut short: lower it or raise window")
	warnIf(c.Policy.MinHold >= c.Window && !c.Policy.AutoMinHold, "min-hold is not shorter than window, so it will be cut short: lower it or raise window")
	warnIf(c.MetadataURL != "" && c.Cloud == "none", "metadata-url has no effect with cloud: none")
	warnIf(c.AWSRebalance && c.Cloud != "auto" && c.Cloud != "aws", "aws-rebalance has no effect with cloud: "+c.Cloud)
	warnIf(c.Reboots.Mode.On() && c.Reboots.Soak >= c.Reboots.Timeout,
		"reboot-soak is not shorter than reboot-timeout, so every reboot will be a halt for a while: lower it or raise reboot-timeout")
	return warnings
}
