package main

import (
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"bowout/test/lab"
)

func (b bench) scale() {
	b.Deploy(lab.Workload{Name: "logs", Kind: lab.DaemonSet, Stop: quietPeriod})
	host := b.Node.Host(systemd)
	for _, count := range []int{110, 1100} {
		agent, name := b.boot(host), fmt.Sprint("large-", count)
		pods := b.Deploy(lab.Workload{Name: name, Replicas: count, Stop: 1200 * time.Millisecond, Edit: padPodSpec})
		time.Sleep(quietPeriod)
		idle := agent.mebibytes("VmRSS")
		cost := agent.reboot(pods, b.Pods("logs").Where((*lab.Pod).Running))
		row(fmt.Sprint(count, " pods"), "drained in %.1f s with %.2f s of CPU; %.1f MiB idle, %.1f at the peak",
			cost.last.Seconds(), cost.cpu.Seconds(), idle, cost.peak)
		b.remove(name)
	}
}

// padPodSpec makes a pod of some 15 kB, as one with sidecars, settings and a saved manifest is.
func padPodSpec(pod *corev1.PodTemplateSpec) {
	pod.Annotations["example.com/manifest"] = strings.Repeat("setting: value\n", 270)
	for i := range 8 {
		pod.Labels[fmt.Sprint("example.com/label-", i)] = "a-value-of-the-usual-length"
	}
	var env []corev1.EnvVar
	for i := range 30 {
		env = append(env, corev1.EnvVar{Name: fmt.Sprint("SOME_SETTING_", i), Value: strings.Repeat("x", 40)})
	}
	for _, name := range []string{"proxy", "metrics", "secrets"} {
		pod.Spec.Containers = append(pod.Spec.Containers, corev1.Container{Name: name, Image: "lab.invalid/" + name, Env: env})
	}
}
