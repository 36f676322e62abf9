package main

import (
	"cmp"
	"encoding/pem"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"bowout/test/lab"
)

// fakeBench is a benchmark against a fakeAPI.
type fakeBench struct {
	t      lab.T
	env    *lab.Env
	rounds int
}

// command is a command line, and what no client could leave out to do the same.
type command struct {
	line string
	// says is in the output of a run that did its work.
	says string
	// floor has stages of requests. Those of a stage are made together.
	floor [][]string
}

const queuedNode = "node-0007"

func commandsFor(api *fakeAPI) []command {
	const nodes, node = "/api/v1/nodes", "/api/v1/nodes/" + queuedNode
	ownPods := []string{node, "/api/v1/pods?fieldSelector=spec.nodeName=" + queuedNode}
	everything := []string{nodes, "/api/v1/pods", "/api/v1/services", "/api/v1/persistentvolumeclaims",
		"/apis/policy/v1/poddisruptionbudgets", "/apis/apps/v1/deployments", "/apis/batch/v1/jobs"}
	var namespaces, evictions, patches []string
	for _, o := range api.objects["pods"] {
		if pod := o.(*corev1.Pod); pod.Spec.NodeName == queuedNode {
			in := "/v1/namespaces/" + pod.Namespace
			namespaces = append(namespaces, "/api"+in+"/services?limit=0", "/apis/policy"+in+"/poddisruptionbudgets?limit=0")
			if pod.OwnerReferences[0].Kind != "DaemonSet" {
				evictions = append(evictions, "POST /api"+in+"/pods/"+pod.Name+"/eviction")
			}
		}
	}
	slices.Sort(namespaces)
	namespaces = slices.Compact(namespaces)
	for _, n := range api.objects["nodes"] {
		patches = append(patches, "PATCH "+nodes+"/"+n.GetName())
	}
	return []command{
		{"plan NODE", "daemon-9", [][]string{ownPods, namespaces}},
		{"plan --all", "single-0", [][]string{everything}},
		{"check --node-name NODE --cloud none -o json", "permissions", [][]string{ownPods, namespaces}},
		{"status NODE", "queued", [][]string{{nodes}}},
		{"status --all", "queued", [][]string{{nodes}}},
		{"report NODE", "DrainStarted", [][]string{{"/api/v1/namespaces/default/events?fieldSelector=involvedObject.name=" + queuedNode}}},
		{"drain NODE", "drained", [][]string{ownPods, {"PATCH " + node}, evictions}},
		{"reboot NODE --no-wait", "Asked 1 node", [][]string{{nodes}, {"PATCH " + node}}},
		{"reboot --all --no-wait", "Asked", [][]string{{nodes}, patches}},
		{"reboot --all --dry-run", "node-0001", [][]string{everything}},
	}
}

// commands times each command beside its floor: the start of the program, and a bare client's requests.
func (b fakeBench) commands() {
	var rows [][]string
	for _, nodes := range []int{10, 5000} {
		api := newFakeCluster(b.t, nodes)
		kubeconfig, stop := b.serve(api)
		for i, c := range commandsFor(api) {
			if i == len(rows) {
				rows = append(rows, []string{"`" + c.line + "`"})
			}
			rows[i] = append(rows[i], b.time(api, kubeconfig, c)...)
		}
		stop()
	}
	columns := []string{"Times the floor", "Requests", "Peak MiB"}
	tableHead(slices.Concat([]string{"Command", "10 Nodes: seconds"}, columns, []string{"5,000 Nodes: seconds"}, columns)...)
	for _, row := range rows {
		tableRow(row...)
	}
}

func (b fakeBench) serve(api *fakeAPI) (kubeconfig string, stop func()) {
	server := httptest.NewUnstartedServer(api)
	server.EnableHTTP2 = true
	server.StartTLS()
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	kubeconfig = filepath.Join(b.env.Work, "fake.conf")
	lab.Must(b.t, clientcmd.WriteToFile(clientcmdapi.Config{
		CurrentContext: "fake", Contexts: map[string]*clientcmdapi.Context{"fake": {Cluster: "fake"}},
		Clusters: map[string]*clientcmdapi.Cluster{"fake": {Server: server.URL, CertificateAuthorityData: authority}},
	}, kubeconfig))
	return kubeconfig, server.Close
}

// time returns a command's cells. The first round is not counted, since the server encodes its pages then.
func (b fakeBench) time(api *fakeAPI, kubeconfig string, c command) []string {
	var seconds, ratios, requests, peaks samples
	for round := range b.rounds + 1 {
		api.undo()
		began := time.Now()
		lab.Spawn(b.t, nil, b.env.Binary, "version").Succeed()
		b.bareClient(kubeconfig, c.floor)
		floor := time.Since(began)

		api.undo()
		api.requests.Store(0)
		args := strings.Fields(strings.ReplaceAll(c.line, "NODE", queuedNode))
		began = time.Now()
		process := lab.Spawn(b.t, nil, slices.Concat([]string{b.env.Binary}, args, []string{"--config", os.DevNull, "--kubeconfig", kubeconfig})...)
		peak := peakOf(process)
		took, result := time.Since(began), process.Wait()
		// No agent runs here, which fails a check.
		if result.Code != 0 && args[0] != "check" || !strings.Contains(strings.ToLower(result.Output), strings.ToLower(c.says)) {
			b.t.Fatalf("%s exited with %d, and should have said %q:\n%.3000s", c.line, result.Code, c.says, result.Output)
		}
		if round > 0 {
			seconds, ratios = append(seconds, took.Seconds()), append(ratios, took.Seconds()/floor.Seconds())
			requests, peaks = append(requests, float64(api.requests.Load())), append(peaks, peak)
		}
	}
	return []string{fmt.Sprintf("%.2f", seconds.median()), ratios.cell(1), fmt.Sprintf("%.0f", requests.median()), fmt.Sprintf("%.0f", peaks.median())}
}

// peakOf samples a process's memory until it exits. The kernel's own figure at the exit would be that of this program, which forked it.
func peakOf(process *lab.Process) (mebibytes float64) {
	for ; process.Running(); time.Sleep(2 * time.Millisecond) {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", process.PID())) // it may have just exited
		if _, rest, ok := strings.Cut(string(status), "VmHWM:"); ok {
			_, _ = fmt.Sscan(rest, &mebibytes)
		}
	}
	return mebibytes / 1024
}

// bareClient makes the requests with client-go, 16 at a time, and does nothing with what it has decoded.
func (b fakeBench) bareClient(kubeconfig string, stages [][]string) {
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	lab.Must(b.t, err)
	config.QPS, config.ContentType = -1, runtime.ContentTypeProtobuf
	client, err := corev1client.NewForConfig(config)
	lab.Must(b.t, err)
	for _, stage := range stages {
		var all sync.WaitGroup
		failures, slots := make([]error, len(stage)), make(chan struct{}, 16)
		for i, request := range stage {
			slots <- struct{}{}
			all.Go(func() {
				failures[i] = b.bareRequest(client.RESTClient(), request)
				<-slots
			})
		}
		all.Wait()
		lab.Must(b.t, cmp.Or(failures...))
	}
}

func (b fakeBench) bareRequest(client rest.Interface, request string) error {
	ctx := b.t.Context()
	switch verb, path, _ := strings.Cut(request, " "); verb {
	case "POST":
		return client.Post().AbsPath(path).Do(ctx).Error()
	case "PATCH":
		return client.Patch(types.JSONPatchType).AbsPath(path).Body([]byte("[]")).Do(ctx).Into(&corev1.Node{})
	}
	for token := ""; ; {
		get := client.Get().RequestURI(request)
		if !strings.Contains(request, "?") {
			get.Param("limit", "500").Param("continue", token)
		}
		answer, err := get.Do(ctx).Get()
		list, ok := answer.(metav1.ListInterface)
		if err != nil || !ok || list.GetContinue() == "" {
			return err
		}
		token = list.GetContinue()
	}
}
