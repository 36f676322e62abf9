package view

import (
	"cmp"
	"strings"

	"bowout/agent/config"
)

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
		case config.FromDefault:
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
