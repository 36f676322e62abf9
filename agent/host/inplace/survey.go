package inplace

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"

	"bowout/agent/host/cri"
	"bowout/agent/model"
	"bowout/agent/sorting"
	"bowout/systemd"
)

// survey lists the pods of this boot. Only the two lists must succeed: a
// pod that cannot be described in full can still be stopped. That takes two calls for each, so
// it is done only for static pods, unless inFull.
func (r *Runtime) survey(ctx context.Context, client *cri.Client, inFull bool) ([]pod, error) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	sandboxes, err := client.Sandboxes(ctx)
	if err != nil {
		return nil, err
	}
	containers, err := client.Containers(ctx, "")
	if err != nil {
		return nil, err
	}
	booted, _ := r.system.Booted(ctx)
	mounts, _ := r.system.Mounts(ctx)
	scopes, _ := r.scopes.running(ctx)

	byPod := map[string][]cri.Container{}
	for _, c := range containers {
		byPod[c.PodUID] = append(byPod[c.PodUID], c)
	}
	sandboxes = slices.DeleteFunc(latest(sandboxes), func(s cri.Sandbox) bool {
		leftOver := !s.Ready && s.Created.Before(booted) && !slices.ContainsFunc(byPod[s.UID], isRunning)
		return leftOver || len(byPod[s.UID]) == 0
	})
	pods := make([]pod, len(sandboxes))
	var asking sync.WaitGroup
	places := make(chan struct{}, 8)
	for i, sandbox := range sandboxes {
		pods[i] = describe(sandbox, byPod[sandbox.UID], mounts, scopes)
		if !inFull && !sandbox.Static {
			continue
		}
		places <- struct{}{}
		asking.Go(func() {
			defer func() { <-places }()
			addHostAccess(ctx, client, &pods[i], sandbox.ID)
		})
	}
	asking.Wait()
	return pods, nil
}

func isRunning(c cri.Container) bool { return c.Running }

// latest keeps one sandbox for each pod. A ready one wins, since the clock may have been set back.
func latest(sandboxes []cri.Sandbox) []cri.Sandbox {
	rank := func(s cri.Sandbox) int {
		if s.Ready {
			return 0
		}
		return 1
	}
	sorting.By(sandboxes, func(a, b cri.Sandbox) int {
		return cmp.Or(cmp.Compare(a.UID, b.UID), cmp.Compare(rank(a), rank(b)), b.Created.Compare(a.Created))
	})
	return slices.CompactFunc(sandboxes, func(a, b cri.Sandbox) bool { return a.UID == b.UID })
}

func describe(sandbox cri.Sandbox, containers []cri.Container, mounts []systemd.Mount, scopes []string) pod {
	p := pod{Pod: model.Pod{
		UID: sandbox.UID, Namespace: sandbox.Namespace, Name: sandbox.Name, Labels: sandbox.Labels,
		Owner: ownerOf(sandbox), Created: sandbox.Created, Static: sandbox.Static,
		InlineCSI: len(volumesOf(sandbox.UID, mounts)) > 0,
	}}
	for key, value := range sandbox.Annotations {
		if model.ReadsAnnotation(key) {
			if p.Pod.Annotations == nil {
				p.Pod.Annotations = map[string]string{}
			}
			p.Pod.Annotations[key] = value
		}
	}
	for _, c := range containers {
		p.Pod.Grace = max(p.Pod.Grace, c.Grace)
		if c.Running {
			p.Running = append(p.Running, container{ID: c.ID, Name: c.Name, HasPreStop: c.HasPreStop(), Scope: scopeOf(c.ID, scopes)})
		}
	}
	p.Pod.Finished = len(p.Running) == 0
	return p
}

// ownerOf goes by the labels that each controller puts on its pods.
func ownerOf(sandbox cri.Sandbox) model.Owner {
	has := func(label string) bool { return sandbox.Labels[label] != "" }
	switch {
	case sandbox.Static:
	case has("pod-template-generation"):
		return model.Owner{APIVersion: "apps/v1", Kind: "DaemonSet"}
	case has("statefulset.kubernetes.io/pod-name"):
		return model.Owner{APIVersion: "apps/v1", Kind: "StatefulSet"}
	case has("pod-template-hash"):
		return model.Owner{APIVersion: "apps/v1", Kind: "ReplicaSet"}
	case has("batch.kubernetes.io/job-name"), has("job-name"):
		return model.Owner{APIVersion: "batch/v1", Kind: "Job"}
	}
	return model.Owner{}
}

// addHostAccess adds what the pod uses of the host, as far as the runtime answers.
func addHostAccess(ctx context.Context, client *cri.Client, p *pod, sandboxID string) {
	network, _ := client.Network(ctx, sandboxID)
	p.Pod.HostNetwork = network.Host
	for _, c := range p.Running {
		status, _ := client.Status(ctx, c.ID)
		for _, mount := range status.Mounts {
			kubeletsOwn := mount.HostPath == "" || strings.Contains(mount.HostPath, "/pods/"+p.Pod.UID+"/")
			if kubeletsOwn {
				continue
			}
			p.Pod.SharesMounts = p.Pod.SharesMounts || mount.Shared
			if !slices.Contains(p.Pod.HostPaths, mount.HostPath) {
				p.Pod.HostPaths = append(p.Pod.HostPaths, mount.HostPath)
			}
		}
	}
}
