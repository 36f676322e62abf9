package main

import (
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

func TestTheManifestSealsAndLetsKubeletsOnlyRead(t *testing.T) {
	var out strings.Builder
	cmd := newManifest()
	cmd.SetOut(&out)
	if err := cmd.RunE(cmd, nil); err != nil {
		t.Fatal(err)
	}
	var found []string
	for document := range strings.SplitSeq(out.String(), "\n---\n") {
		var object struct {
			Kind     string
			Rules    []struct{ Resources, Verbs []string }
			Subjects []struct{ Name string }
		}
		if err := yaml.Unmarshal([]byte(document), &object); err != nil {
			t.Fatal(err)
		}
		found = append(found, object.Kind)
		for _, rule := range object.Rules {
			found = append(found, rule.Resources...)
			if slices.ContainsFunc(rule.Verbs, func(verb string) bool { return verb != "get" && verb != "list" && verb != "watch" }) {
				t.Errorf("it grants %v", rule)
			}
		}
		for _, subject := range object.Subjects {
			if subject.Name != "system:nodes" {
				t.Errorf("it grants something to %s", subject.Name)
			}
		}
	}
	for _, want := range []string{"ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding", "ClusterRoleBinding", "nodes", "poddisruptionbudgets", "endpoints"} {
		if !slices.Contains(found, want) {
			t.Errorf("it has no %s: %v", want, found)
		}
	}
}
