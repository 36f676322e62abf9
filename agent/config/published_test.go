package config

import (
	"maps"
	"testing"
	"time"
)

func TestNoSecretPathOrAddressIsPublished(t *testing.T) {
	for _, name := range publishedSettings() {
		if s, _ := settingNamed(name); s.secret || s.kind == kindPath || s.kind == kindURL || s.kind == kindAddress {
			t.Errorf("%s is published", name)
		}
	}
}

func TestTheSameSettingsArePublishedAlikeHoweverTheyAreSpelled(t *testing.T) {
	one := input{file: "window: 120s\nbudgets: Always\naws-rebalance: yes\ncondition-slots: 02\ntier-rules: 'skip:a;skip:b;'\n"}.mustLoad(t).Published()
	other := input{file: "budgets: always\naws-rebalance: true\ncondition-slots: 2\ntier-rules: [skip:a, skip:b]\n"}.mustLoad(t).Published()
	if !maps.Equal(one, other) || one["tier-rules"] != "skip:a; skip:b" {
		t.Errorf("published %v and %v", one, other)
	}
}

func TestWhatANewerAgentPublishesCostsOnlyWhatIsNotUnderstood(t *testing.T) {
	own := input{file: "budgets: always\n"}.mustLoad(t)
	cfg, unusable := own.WithPublished(map[string]string{
		"window": "5m0s", "novel": "x", "budgets": "sometimes", "tier-rules": "novel:a; skip:b", "api-server": "https://127.0.0.1:1",
	})
	if cfg.Window != 5*time.Minute || cfg.Policy.Budgets != "always" || len(cfg.Policy.Rules) != 1 || cfg.APIServer != "" {
		t.Errorf("the settings are %+v", cfg)
	}
	if len(unusable) != 2 || unusable["budgets"] == nil || unusable["tier-rules"] == nil {
		t.Errorf("unusable: %v", unusable)
	}
	if got := own.Published()["window"]; got != "2m0s" {
		t.Errorf("the window is %s: one node's settings would pass to the next", got)
	}
}
