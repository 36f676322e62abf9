package config

import (
	"strings"

	"github.com/spf13/pflag"
)

const contextFlag = "context"

// AddFlags defines --config and the flags of the named settings, or of all of
// them if none is named. --context comes with --kubeconfig.
func AddFlags(flags *pflag.FlagSet, names ...string) {
	if flags.Lookup(fileSetting) == nil {
		flags.Var(&flagValue{kind: kindPath}, fileSetting, "settings file (default "+DefaultFile+", if it exists)")
	}
	if len(names) == 0 {
		for _, s := range settings() {
			s.addFlag(flags)
		}
	}
	for _, name := range names {
		s, ok := settingNamed(name)
		if !ok {
			panic("config: no setting is named " + name)
		}
		s.addFlag(flags)
	}
	if flags.Lookup("kubeconfig") != nil && flags.Lookup(contextFlag) == nil {
		flags.String(contextFlag, "", "the kubeconfig context to use")
	}
}

func (s setting) addFlag(flags *pflag.FlagSet) {
	help := s.help
	switch s.kind {
	case kindChoice:
		help += ": " + either(s.choices)
	case kindRules:
		help += "; may repeat"
	default:
	}
	flag := flags.VarPF(&flagValue{kind: s.kind}, s.name, "", help)
	if s.defaultText != "false" && s.defaultText != "0s" {
		flag.DefValue = s.defaultText
	}
	if s.kind == kindSwitch {
		flag.NoOptDefVal = "true"
	}
}

// IsFlag reports whether a flag is one that AddFlags defined, and not a command's own of the same name.
func IsFlag(flag *pflag.Flag) bool {
	if flag == nil {
		return false
	}
	_, ok := flag.Value.(*flagValue)
	return ok
}

// flagValue only collects text. Load checks it, so that every source gets the
// same messages and pflag never quotes a secret in one of its own.
type flagValue struct {
	kind  kind
	texts []string
}

func (v *flagValue) String() string { return strings.Join(v.texts, ruleSeparator) }

func (v *flagValue) Type() string { return string(v.kind) }

func (v *flagValue) Set(text string) error {
	if v.kind != kindRules {
		v.texts = nil
	}
	v.texts = append(v.texts, strings.TrimSpace(text))
	return nil
}

func readFlags(flags *pflag.FlagSet) layer {
	found := layer{}
	flags.VisitAll(func(flag *pflag.Flag) {
		if flag.Changed && IsFlag(flag) {
			found[flag.Name] = rawValue{text: flag.Value.String(), source: FromFlag, where: "--" + flag.Name}
		}
	})
	return found
}
