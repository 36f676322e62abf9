// Package test holds the rules that span the whole module.
package test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// list maps each package of the product to what a field of `go list` says of it.
func list(t *testing.T, field string) map[string][]string {
	t.Helper()
	output, err := exec.CommandContext(t.Context(), "go", "list", "-f", `{{.ImportPath}} {{join .`+field+` " "}}`,
		"bowout/cmd/...", "bowout/agent/...", "bowout/systemd/...").Output()
	if err != nil {
		t.Fatalf("go list: %v", err)
	}
	packages := map[string][]string{}
	for line := range strings.Lines(string(output)) {
		words := strings.Fields(line)
		packages[words[0]] = words[1:]
	}
	return packages
}

func within(path string, roots ...string) bool {
	return slices.ContainsFunc(roots, func(root string) bool { return path == root || strings.HasPrefix(path, root+"/") })
}

func under(folder string, names ...string) (paths []string) {
	for _, name := range names {
		paths = append(paths, "bowout/"+folder+"/"+name)
	}
	return paths
}

func TestImportsPointOneWay(t *testing.T) {
	leaves := under("agent", "problem", "sorting", "text", "when")
	pure := append(under("agent", "engine", "model"), leaves...)
	adapters := under("agent", "kube", "cloud", "host", "report")
	// parts each own some of the engine's state.
	parts := under("agent/engine", "cause", "drain", "hooks", "marks", "reboot", "recovery")
	for from, imports := range list(t, "Imports") {
		for _, to := range imports {
			ours, outside := within(to, "bowout"), strings.Contains(strings.Split(to, "/")[0], ".")
			doesIO := outside || within(to, "os", "net", "sync", "syscall") || ours && !within(to, pure...)
			for _, rule := range []struct {
				broken bool
				why    string
			}{
				{within(from, pure...) && doesIO, "a pure package is handed its facts, so that tests and dry runs can hand it any"},
				{within(from, append(leaves, "bowout/agent/model")...) && ours && !within(to, leaves...), "the model imports only the leaves"},
				{within(from, adapters...) && within(to, "bowout/agent/engine") && to != "bowout/agent/engine/pass", "an adapter knows the engine only by its events and effects"},
				{within(from, "bowout/agent/kube") && within(to, "bowout/agent/report"), "the client is handed to the reporter, and does not know it"},
				{within(to, "bowout/agent/kube/conn") && from != "bowout/agent/kube", "only kube makes requests, so that its methods are all that bowout asks of the API server"},
				{within(to, "bowout/agent/ops") && !within(from, "bowout/cmd", "bowout/agent/ops"), "only commands use what commands do"},
				{within(from, "bowout/agent/engine") && from != "bowout/agent/engine" && within(to, parts...), "only the engine knows its parts, which speak to each other in the values of pass"},
				{from == "bowout/agent" && doesIO && to != "sync" && to != "bowout/agent/task", "the loop knows its adapters only as interfaces, so that the simulation can stand in for them"},
				{within(to, "k8s.io/client-go", "k8s.io/api") && !within(from, "bowout/agent/kube"), "one package speaks to the API server, so that no call lacks a time-out"},
				{within(to, "google.golang.org/grpc", "k8s.io/cri-api") && from != "bowout/agent/host/cri", "one package speaks to the container runtime, and cannot stop a sandbox"},
				{within(to, "github.com/godbus") && !within(from, "bowout/systemd"), "one package speaks to the bus"},
				{from == "bowout/systemd" && within(to, "bowout", "k8s.io"), "the host side knows nothing of Kubernetes"},
				{within(to, "github.com/spf13/cobra") && !within(from, "bowout/cmd"), "commands are wiring"},
				{within(to, "bowout/cmd", "bowout/test"), "nothing in the product depends on its wiring or its tests"},
			} {
				if rule.broken {
					t.Errorf("%s imports %s: %s", from, to, rule.why)
				}
			}
		}
	}
}

func TestTheBinaryLeavesOutWhatWouldCostEveryNodeMemory(t *testing.T) {
	linked := list(t, "Deps")["bowout/cmd/bowout"]
	if len(linked) == 0 {
		t.Fatal("go list found no dependencies")
	}
	for _, path := range linked {
		if within(path, "k8s.io/client-go/kubernetes", "k8s.io/client-go/informers", "k8s.io/kubectl", "sigs.k8s.io/controller-runtime",
			"github.com/aws", "cloud.google.com", "github.com/Azure", "github.com/spf13/viper", "github.com/prometheus") {
			t.Errorf("the binary links %s", path)
		}
	}
}
