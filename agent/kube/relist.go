package kube

import (
	"context"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// podHistory is how far the node's pods have been followed. Its zero value has seen nothing.
type podHistory struct {
	// version is the last resource version seen.
	version uint64
	// cached is the last version that the server's cache of pods is sure to reach. A consistent
	// list has etcd's revision, which a quiet cache can lack for ever, and would wait 3 s for.
	cached uint64
	// count is the number of pods in a consistent list, until something is seen after it.
	count int
}

func (h *podHistory) sawCached(resourceVersion string) {
	version := versionNumber(resourceVersion)
	*h = podHistory{version: version, cached: version}
}

// allows reports whether a list from the cache is no older than what has been seen. One with
// a lower version is as good if it has the consistent list's newest pod, and as many pods.
func (h *podHistory) allows(list podList) bool {
	return versionNumber(list.version) >= h.version || list.newest == h.cached && len(list.pods) == h.count
}

// versionNumber reads a version that is not a number as 0, which keeps every list consistent.
func versionNumber(resourceVersion string) uint64 {
	version, _ := strconv.ParseUint(resourceVersion, 10, 64)
	return version
}

// relistPods lists from the server's cache if it can, since before Kubernetes 1.31 a consistent
// list makes etcd read every pod in the cluster. The first list is consistent, and so is one
// for which the cache is too old, as after etcd has been restored from a backup.
func (c *Client) relistPods(ctx context.Context, history *podHistory) (podList, error) {
	if history.version != 0 {
		list, err := c.listPods(ctx, strconv.FormatUint(history.cached, 10))
		// "Too large resource version" is a time-out.
		versionRefused := apierrors.IsTimeout(err) || apierrors.IsResourceExpired(err) || apierrors.IsGone(err)
		if err == nil && history.allows(list) {
			history.sawCached(list.version)
			return list, nil
		}
		if err != nil && !versionRefused {
			return list, err
		}
	}
	list, err := c.listPods(ctx, "")
	if err == nil {
		*history = podHistory{version: versionNumber(list.version), cached: list.newest, count: len(list.pods)}
	}
	return list, err
}
