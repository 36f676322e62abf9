package config

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// serviceLink matches the variables that the kubelet gives every pod in the
// namespace of a Service named bowout, or bowout-anything.
const serviceLink = `_(SERVICE_HOST|SERVICE_PORT(_\w+)?|PORT|PORT_\d+_(TCP|UDP|SCTP)(_PROTO|_PORT|_ADDR)?)$`

// forHooks matches the variables that a hook is given, since a hook may run bowout.
const forHooks = `^BOWOUT_(CAUSE|CAUSE_DETAIL|DEADLINE|HOOK_POINT|HOOK_SECONDS)$`

// ChartVariable is no setting. The chart sets it to its DaemonSet's NAMESPACE/NAME, in the launcher's pod and so for its agent.
const ChartVariable = "BOWOUT_CHART"

// readEnvironment treats an empty variable as unset, since templates leave
// many. An unknown one that looks like a typo is an error. Any other is only a
// warning: it may be another program's, and must not leave a node unprotected.
func readEnvironment(environ []string) (found layer, warnings []string, err error) {
	names := map[string]string{variable(fileSetting): fileSetting}
	for _, s := range settings() {
		names[variable(s.name)] = s.name
	}
	found = layer{}
	for _, entry := range environ {
		key, text, _ := strings.Cut(entry, "=")
		if text = strings.TrimSpace(text); text == "" || !strings.HasPrefix(key, variablePrefix) {
			continue
		}
		if name, ok := names[key]; ok {
			found[name] = rawValue{text: text, source: FromEnvironment, where: key}
			continue
		}
		if key == ChartVariable || regexp.MustCompile(serviceLink).MatchString(key) || regexp.MustCompile(forHooks).MatchString(key) {
			continue
		}
		if name, typo := closestSetting(strings.TrimPrefix(key, variablePrefix)); typo {
			err = errors.Join(err, misspelledVariable(key, name))
		} else {
			warnings = append(warnings, fmt.Sprintf("the variable %q is not a setting and is ignored: bowout config lists the settings", keyWord(key)))
		}
	}
	return found, warnings, err
}

func misspelledVariable(key, name string) error {
	err := fmt.Errorf("unknown variable %q: did you mean %s?", keyWord(key), variable(name))
	if name == fileSetting {
		return err // The file that was meant may hold any setting.
	}
	return about(err, name)
}
