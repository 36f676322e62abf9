package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"bowout/test/lab"
	"bowout/test/swarm"
)

// connectionExpiry is long enough for the connections that a drain replaces, and their timers, to expire.
const connectionExpiry = 35 * time.Second

// leaks drains for a node condition, which is the one cause that can come and go many times a second.
func (b bench) leaks() {
	const rounds, warm, address = 1000, 100, "127.0.0.1:19751"
	agent := b.bootWithEverything(address)
	// Any controller will do. A real one would add its own backoff to each round.
	owner, err := b.Client.CoreV1().ConfigMaps(b.Namespace).Create(b.t.Context(),
		&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "owner"}}, metav1.CreateOptions{})
	lab.Must(b.t, err)
	owned := func(pod *corev1.PodTemplateSpec) {
		pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(owner, corev1.SchemeGroupVersion.WithKind("ConfigMap"))}
	}
	for round := 1; round <= rounds; round++ {
		measured := round == warm || round == (warm+rounds)/2 || round == rounds
		if measured {
			time.Sleep(connectionExpiry) // the collection that follows this round's restore then finds only what is kept
		}
		pod := b.Deploy(lab.Workload{Name: fmt.Sprint("pod-", round), Kind: lab.BarePod, Edit: owned})
		b.Node.SetCondition("Faulty", corev1.ConditionTrue)
		lab.Wait(b.t, "the drain", pod.Gone)
		b.Node.SetCondition("Faulty", corev1.ConditionFalse)
		b.Node.SetCordon(false) // this ends the wait that a relapse earns
		lab.Wait(b.t, "the restore", b.Node.Restored)
		if !measured {
			continue
		}
		time.Sleep(connectionExpiry)
		descriptors := strings.Fields(agent.host.Must("ls", agent.proc+"/fd"))
		metrics := b.get("http://" + address + "/metrics")
		row(fmt.Sprint("after round ", round), "%.0f goroutines, %d descriptors, %.2f MiB of live heap",
			b.number(metrics, "go_goroutines"), len(descriptors), b.number(metrics, "go_gc_heap_live_bytes")/(1<<20))
	}
}

// bootWithEverything starts an agent that has hooks, a handover, a webhook and claims for its
// conditions. It also needs a reboot, for which it waits in the queue behind a cordoned node.
func (b bench) bootWithEverything(metrics string) agent {
	webhook := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	b.t.Cleanup(webhook.Close)
	swarm.Grant(b.t, b.Cluster)
	b.Spare.SetCordon(true)
	host := b.Node.Host(systemd)
	for _, point := range []string{"check", "before", "drained", "after"} {
		path := "/etc/bowout/hooks.d/" + point + "/10-note"
		host.Write(path, "#!/bin/sh\necho noted\n")
		lab.Must(b.t, os.Chmod(filepath.Join(host.Root, path), 0o755))
	}
	agent := b.bootWith(host, lab.Settings{
		"conditions": "Faulty", "handover": "5s", "reboots": "when-needed", "webhook-url": webhook.URL,
		"metrics-address": metrics, "log-level": "error",
	})
	host.Must("touch", "/run/reboot-required")
	return agent
}

func (b bench) get(url string) string {
	request, err := http.NewRequestWithContext(b.t.Context(), http.MethodGet, url, nil)
	lab.Must(b.t, err)
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	lab.Must(b.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	lab.Must(b.t, err)
	return string(body)
}
