package view

import (
	"cmp"
	"strings"
	"time"

	"bowout/agent/config"
)

// Settings is a listing, with what follows from it at one moment.
type Settings struct {
	config.Listing
	// NextWindow is nil if reboot-windows is not set.
	NextWindow *Window `json:"nextRebootWindow,omitempty"`
}

// Window is the reboot window that is open, or else the next to open. Its times are in time-zone.
type Window struct {
	Open   bool      `json:"open"`
	Opens  time.Time `json:"opens"`
	Closes time.Time `json:"closes"`
}

// SettingsAt returns what `bowout config` shows at a time.
func SettingsAt(cfg config.Config, now time.Time) Settings {
	settings := Settings{Listing: cfg.Listing}
	if opens, closes := cfg.Reboots.Schedule.Next(now); !opens.IsZero() {
		settings.NextWindow = &Window{Open: !opens.After(now), Opens: opens, Closes: closes}
	}
	return settings
}

// Settings is Config, and then the next reboot window.
func (p *Page) Settings(settings Settings, now time.Time) {
	const layout = "Mon 2006-01-02 15:04 MST"
	p.Config(settings.Listing)
	switch w := settings.NextWindow; {
	case w == nil:
	case w.Open:
		p.para(0, "A reboot window is open now, until "+w.Closes.Format(layout)+".")
	default:
		p.para(0, "The next reboot window opens "+w.Opens.Format(layout)+", in "+age(w.Opens.Sub(now))+", and closes "+w.Closes.Format(layout)+".")
	}
}

// Config lists each setting with its value and source.
func (p *Page) Config(cfg config.Listing) {
	const nameSize, valueSize = 23, 26
	p.put(bold, pad("SETTING", nameSize)+pad("VALUE", valueSize)+"SOURCE")
	p.newline()
	for _, v := range cfg.Values {
		p.put(plain, pad(v.Name, nameSize))
		value := cmp.Or(v.Value, "-")
		if columns(value) >= valueSize {
			p.put(plain, strings.SplitN(value, "; ", 2)[0])
			for _, item := range strings.Split(value, "; ")[1:] {
				p.newline()
				p.put(plain, spaces(nameSize)+item)
			}
			p.newline()
			p.put(plain, spaces(nameSize))
			value = ""
		}
		p.put(plain, pad(value, valueSize))
		switch v.Source {
		case config.FromDefault, config.FromNode:
			p.put(plain, string(v.Source))
		case config.FromFile:
			p.put(accent, "file, line "+strings.TrimPrefix(v.Where, cfg.File+":"))
		case config.FromFlag, config.FromEnvironment:
			p.put(accent, v.Where)
		}
		p.newline()
	}
	p.newline()
	for _, warning := range cfg.Warnings {
		p.hangingIndent(caution, "Warning: ", warning)
	}
	if cfg.File == "" {
		p.para(0, "The settings are valid. There is no "+config.DefaultFile+".")
		return
	}
	p.para(0, "The settings are valid. The file is "+cfg.File)
}
