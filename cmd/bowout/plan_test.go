package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/apimachinery/pkg/types"

	"bowout/agent/engine/forecast"
	"bowout/agent/model"
)

// bigCluster serves lists in pages of 500, and refuses every other request. All its
// workloads share one namespace, which is the worst case for matching selectors.
type bigCluster struct {
	kubeconfig string
	pages      map[string][][]byte
	requests   atomic.Int32
	forbidden  string
}

const (
	replicas = 10
	// unusableNode publishes a value that this release does not know.
	unusableNode = 19
	// cappedNode publishes a window of 2m, of which logind grants 20 s.
	cappedNode = 600
)

// newBigCluster has Deployments of ten pods, each with a Service and a budget. That of app-0 can
// never open. node-0 publishes a window of 20 s, which no pod's grace of 30 s fits.
func newBigCluster(t *testing.T, nodes, podsPerNode int) *bigCluster {
	t.Helper()
	c, apps := &bigCluster{pages: map[string][][]byte{}}, nodes*podsPerNode/replicas
	selector := func(app int) map[string]string {
		return map[string]string{"app": fmt.Sprint("app-", app), "team": "shop"}
	}
	meta := func(app int) metav1.ObjectMeta {
		return metav1.ObjectMeta{Namespace: "shop", Name: fmt.Sprint("app-", app)}
	}
	c.pages["nodes"] = pagesOf(t, nodes, fleetNode, func(list metav1.ListMeta, items []corev1.Node) runtime.Object {
		return &corev1.NodeList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "NodeList"}, ListMeta: list, Items: items}
	})
	c.pages["pods"] = pagesOf(t, apps*replicas, func(i int) corev1.Pod { return fleetPod(i, i%nodes, selector(i/replicas)) },
		func(list metav1.ListMeta, items []corev1.Pod) runtime.Object {
			return &corev1.PodList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "PodList"}, ListMeta: list, Items: items}
		})
	c.pages["services"] = pagesOf(t, apps, func(i int) corev1.Service {
		return corev1.Service{ObjectMeta: meta(i), Spec: corev1.ServiceSpec{Selector: selector(i)}}
	}, func(list metav1.ListMeta, items []corev1.Service) runtime.Object {
		return &corev1.ServiceList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "ServiceList"}, ListMeta: list, Items: items}
	})
	c.pages["poddisruptionbudgets"] = pagesOf(t, apps, func(i int) policyv1.PodDisruptionBudget {
		budget := policyv1.PodDisruptionBudget{ObjectMeta: meta(i)}
		budget.Spec.Selector = byExpressions(selector(i))
		budget.Status = policyv1.PodDisruptionBudgetStatus{ExpectedPods: replicas, CurrentHealthy: replicas, DesiredHealthy: replicas}
		if i > 0 {
			budget.Status.DisruptionsAllowed, budget.Status.DesiredHealthy = 1, replicas-1
		}
		return budget
	}, func(list metav1.ListMeta, items []policyv1.PodDisruptionBudget) runtime.Object {
		return &policyv1.PodDisruptionBudgetList{TypeMeta: metav1.TypeMeta{APIVersion: "policy/v1", Kind: "PodDisruptionBudgetList"}, ListMeta: list, Items: items}
	})
	c.pages["deployments"], c.pages["persistentvolumeclaims"] = [][]byte{[]byte("{}")}, [][]byte{[]byte("{}")}

	server := httptest.NewServer(c)
	t.Cleanup(server.Close)
	c.kubeconfig = filepath.Join(t.TempDir(), "kubeconfig")
	text := `{"current-context":"c","contexts":[{"name":"c","context":{"cluster":"c"}}],"clusters":[{"name":"c","cluster":{"server":"` + server.URL + `"}}]}`
	if err := os.WriteFile(c.kubeconfig, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return c
}

func byExpressions(labels map[string]string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
		{Key: "team", Operator: metav1.LabelSelectorOpExists},
		{Key: "track", Operator: metav1.LabelSelectorOpNotIn, Values: []string{"canary"}},
		{Key: "app", Operator: metav1.LabelSelectorOpIn, Values: []string{labels["app"] + "-old", labels["app"]}},
	}}
}

func fleetNode(i int) corev1.Node {
	settings := map[string]string{"window": "2m0s", "budgets": "always", "tier-rules": "skip:*:app=none"}
	switch i {
	case 0:
		settings["window"] = "20s"
	case unusableNode:
		settings["emptydir-pods"] = "from-a-later-release"
	}
	agent := model.Publish(model.Agent{Version: "1.2.3", Settings: settings})
	n := corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("node-", i), Annotations: map[string]string{model.AgentKey: agent.Text}}}
	n.Status.Conditions = []corev1.NodeCondition{{Type: model.StampedCondition, Status: "False", Message: model.AddStamp("", agent.Stamp)}}
	if i == cappedNode {
		n.Status.Conditions[0].Status, n.Status.Conditions[0].Message = "True", model.AddStamp("A shutdown is held for up to 20s", agent.Stamp)
	}
	return n
}

// fleetPod is some 5 kB, as a real one is.
func fleetPod(i, node int, labels map[string]string) corev1.Pod {
	labels["pod-template-hash"] = "5d78c"
	replicaSet := labels["app"] + "-5d78c"
	container := corev1.Container{Name: "app", Lifecycle: &corev1.Lifecycle{PreStop: &corev1.LifecycleHandler{Sleep: &corev1.SleepAction{Seconds: 5}}}}
	container.Env = slices.Repeat([]corev1.EnvVar{{Name: "SETTING", Value: strings.Repeat("x", 110)}}, 40)
	return corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: "shop", Name: fmt.Sprint(replicaSet, "-", i), UID: types.UID(strconv.Itoa(i)), Labels: labels,
			OwnerReferences: []metav1.OwnerReference{{Kind: "ReplicaSet", Name: replicaSet, Controller: new(true)}},
		},
		Spec:   corev1.PodSpec{NodeName: fmt.Sprint("node-", node), Containers: []corev1.Container{container}},
		Status: corev1.PodStatus{Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: "True"}}},
	}
}

func pagesOf[T any](t *testing.T, n int, item func(int) T, list func(metav1.ListMeta, []T) runtime.Object) (pages [][]byte) {
	t.Helper()
	for from := 0; from < n; from += 500 {
		var items []T
		for i := from; i < min(from+500, n); i++ {
			items = append(items, item(i))
		}
		var meta metav1.ListMeta
		if from+500 < n {
			meta.Continue = strconv.Itoa(len(pages) + 1)
		}
		page, err := runtime.Encode(protobuf.NewSerializer(nil, nil), list(meta, items))
		if err != nil {
			t.Fatal(err)
		}
		pages = append(pages, page)
	}
	return pages
}

func (c *bigCluster) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	c.requests.Add(1)
	kind := path.Base(r.URL.Path)
	page, _ := strconv.Atoi(r.URL.Query().Get("continue"))
	if kind == c.forbidden || r.URL.Query().Get("limit") != "500" || page >= len(c.pages[kind]) {
		http.Error(w, "forbidden", http.StatusForbidden)
		return
	}
	w.Header().Set("Content-Type", runtime.ContentTypeProtobuf)
	_, _ = w.Write(c.pages[kind][page])
}

func (c *bigCluster) plan(t *testing.T, args ...string) (found forecast.FleetPlan, stderr string, code int) {
	t.Helper()
	var out, errs strings.Builder
	code = execute(t.Context(), append([]string{"bowout", "plan", "--config=" + os.DevNull, "--kubeconfig=" + c.kubeconfig, "-ojson"}, args...), &out, &errs)
	if err := json.Unmarshal([]byte(out.String()), &found); err != nil && out.Len() > 0 {
		t.Fatal(err)
	}
	return found, errs.String(), code
}

func TestAFleetIsListedOnceInPagesAndPlannedByEachNodesSettings(t *testing.T) {
	c := newBigCluster(t, 600, 2)
	found, errs, code := c.plan(t, "--all")
	if code != 0 || found.Nodes != 600 || found.Pods != 1200 {
		t.Fatalf("exit %d, %d nodes and %d pods: %s", code, found.Nodes, found.Pods, errs)
	}
	// One more asks what the agents may read.
	if got, pages := c.requests.Load(), int32(2+3+4); got != pages+1 {
		t.Errorf("%d requests for %d pages", got, pages)
	}
	var lines []string
	for _, w := range found.Workloads {
		for _, f := range w.Findings {
			lines = append(lines, fmt.Sprint(w.Kind, " ", w.Name, " ", f.Harm, " ", len(f.Pods), " ", f.Nodes[0]))
		}
	}
	want := []string{"Deployment app-0 blocks-drain 10 node-0", "Deployment app-0 needs-more-time 1 node-0", "Deployment app-60 needs-more-time 1 node-0"}
	if !slices.Equal(lines, want) || len(found.Settings) != 2 || !strings.Contains(found.Settings[0].Origin, "1.2.3") {
		t.Errorf("got %q by %+v, want %q by the agents' settings", lines, found.Settings, want)
	}
	if found, _, _ = c.plan(t, "--all", "--window=2m"); found.Count(forecast.NeedsMoreTime) != 0 || len(found.Settings) != 3 {
		t.Errorf("--window did not override that of node-0, or does not say so: %+v", found.Workloads)
	}
}

func TestOnlyTheFlagOverridesTheWindowThatAnAgentReports(t *testing.T) {
	c := newBigCluster(t, cappedNode+replicas, 1)
	file := filepath.Join(t.TempDir(), "config.yaml")
	if err := os.WriteFile(file, []byte("window: 5m"), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, test := range []struct {
		flag, variable string
		short          int
	}{{"--config=" + file, "", 1}, {"--all", "5m", 1}, {"--window=5m", "", 0}} {
		t.Setenv("BOWOUT_WINDOW", test.variable)
		if found, errs, code := c.plan(t, "--all", test.flag); code != 0 || found.Count(forecast.NeedsMoreTime) != test.short {
			t.Errorf("%+v: exit %d with %+v: %s", test, code, found.Workloads, errs)
		}
	}
}

func TestFailOnFailsForItsOwnFindingsAndForWhatIsUnknown(t *testing.T) {
	for _, test := range []struct {
		failOn, forbidden, says string
		code                    int
	}{
		{failOn: "any", code: exitFindings, says: "2 workloads"},
		{failOn: "loses-data,blocks-drain", code: exitFindings, says: "1 workload "},
		{failOn: "loses-data,drops-requests"},
		{failOn: "blocks-drain", forbidden: "poddisruptionbudgets", code: exitFailed, says: "may not list disruption budgets"},
		{failOn: "drops-requests", forbidden: "deployments", code: exitFailed, says: "may not list Deployments"},
		{failOn: "loses-data", forbidden: "services"},
		{failOn: "loses-data", forbidden: "pods", code: exitFailed, says: "may not list the pods"},
		{failOn: "blocks", code: exitUsage, says: `"blocks" is not a kind of finding`},
		{failOn: "", code: exitUsage, says: "use any"},
	} {
		c := newBigCluster(t, 10, 2)
		c.forbidden = test.forbidden
		if _, errs, code := c.plan(t, "--all", "--fail-on="+test.failOn); code != test.code || !strings.Contains(errs, test.says) {
			t.Errorf("%+v: exit %d, printed %q", test, code, errs)
		}
	}
}

func TestFailOnPassesNoPlanThatLacksOneOfANodesSettings(t *testing.T) {
	c := newBigCluster(t, unusableNode+1, 1)
	if _, errs, code := c.plan(t, "--all", "--fail-on=loses-data"); code != exitFailed || !strings.Contains(errs, "emptydir-pods of node-19") {
		t.Errorf("exit %d, printed %q", code, errs)
	}
	if _, errs, code := c.plan(t, "--all", "--fail-on=loses-data", "--emptydir-pods=evict"); code != 0 {
		t.Errorf("with the flag: exit %d, printed %q", code, errs)
	}
}

func TestAFleetPlanRefusesANodeBesideItAndABadSelector(t *testing.T) {
	for _, args := range [][]string{{"--all", "node-1"}, {"-l", "a=b", "--node-name=node-1"}, {"-l", "a=b=c"}} {
		if _, errs, code := offline(t, "", append([]string{"plan"}, args...)...); code != exitUsage {
			t.Errorf("%q: exit %d, printed %q", args, code, errs)
		}
	}
}
