package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/pflag"
)

func TestAMistakeAffectsOnlyTheSettingsThatItMayHaveChanged(t *testing.T) {
	for text, want := range map[string]string{
		"window: 300":                  "window",
		"windwo: 1m":                   "window",
		"zebra: 1":                     "",
		"window:2m\nsettle: 1s":        "window",
		"window: 1m\n\tsettle: 1s":     "settle",
		"conditions:\n- A\nwindow: [":  "window conditions",
		"kubeconfig: /a\n  b: [":       "kubeconfig",
		`{"window": "1m", "settle": 1`: "window settle",
	} {
		path := filepath.Join(t.TempDir(), "config.yaml")
		if err := os.WriteFile(path, []byte("node-name: worker-1\n"+text), 0o600); err != nil {
			t.Fatal(err)
		}
		cfg, mistakes := loadDespiteMistakes(&pflag.FlagSet{}, nil, path)
		var affected []string
		for _, s := range settings() {
			if mistakes.Affect(s.name) {
				affected = append(affected, s.name)
			}
		}
		if got := strings.Join(affected, " "); got != want || mistakes.Err() == nil || cfg.NodeName != "worker-1" {
			t.Errorf("%q affects %q, want %q; the node is %q and the error %v", text, got, want, cfg.NodeName, mistakes.Err())
		}
	}
}

func TestAFileThatCannotBeReadAffectsEverySetting(t *testing.T) {
	if _, mistakes := loadDespiteMistakes(&pflag.FlagSet{}, nil, t.TempDir()); !mistakes.AffectNode() || !mistakes.Affect("window") {
		t.Errorf("%v leaves settings undoubted", mistakes.Err())
	}
}

func TestAMistakeInTheSettingsOfRebootsIsToldFromAnyOther(t *testing.T) {
	for text, want := range map[string]bool{
		"reboot-windows: [Sut 23:00+3h]":             true,
		"reboot-windows: [Sat 23:00+3h":              true,
		"reboot-windows:\n  - [Sat 23:00+3h":         true,
		"reboot-days: Sat\ntime-zone: Europe/Berlni": true,
		"max-unavailable: 0":                         true,
		"reboot-zone-label: a rack":                  true,
		"reboots: always\nwindow: 300":               false,
		"conditions:\n- A\nreboot-windows: [":        false,
		"zebra: 1":                                   false,
		"reboots: off":                               false,
	} {
		path := filepath.Join(t.TempDir(), "config.yaml")
		if err := os.WriteFile(path, []byte("node-name: worker-1\n"+text), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, mistakes := loadDespiteMistakes(&pflag.FlagSet{}, nil, path); mistakes.OnlyReboots() != want {
			t.Errorf("%q: got %t for %v", text, !want, mistakes.Err())
		}
	}
}
