package kube

import (
	"context"
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"bowout/agent/engine/pass"
	"bowout/agent/model"
)

// ResolveVolumes follows a pod's claims to the names that the Node's volumesInUse gives them.
func (c *Client) ResolveVolumes(ctx context.Context, pod pass.ResolveVolumes) pass.VolumesResolved {
	resolved := pass.VolumesResolved{UID: pod.UID}
	for _, name := range pod.Claims {
		var claim corev1.PersistentVolumeClaim
		var volume corev1.PersistentVolume
		switch {
		case c.get(ctx, &claim, namespacesPath, pod.Namespace, "persistentvolumeclaims", name) != nil,
			claim.Spec.VolumeName == "",
			c.get(ctx, &volume, "/api/v1/persistentvolumes", claim.Spec.VolumeName) != nil:
			resolved.Unknown++
		case volume.Spec.CSI != nil:
			resolved.Volumes = append(resolved.Volumes, "kubernetes.io/csi/"+volume.Spec.CSI.Driver+"^"+volume.Spec.CSI.VolumeHandle)
		case volume.Spec.Local == nil && volume.Spec.HostPath == nil && volume.Spec.NFS == nil:
			// Each in-tree driver has a naming scheme of its own. Those three attach nothing.
			resolved.Unknown++
		}
		resolved.Local = resolved.Local || onOneNode(&volume)
	}
	return resolved
}

// onOneNode reports whether a volume's affinity names a single node, by its host name or by a driver's own label for it.
func onOneNode(volume *corev1.PersistentVolume) bool {
	affinity := volume.Spec.NodeAffinity
	if affinity == nil || affinity.Required == nil || len(affinity.Required.NodeSelectorTerms) != 1 {
		return false
	}
	return volume.Spec.Local != nil || slices.ContainsFunc(affinity.Required.NodeSelectorTerms[0].MatchExpressions, func(e corev1.NodeSelectorRequirement) bool {
		namesNode := slices.Contains([]string{"hostname", "node", "nodename", "nodeid"}, path.Base(e.Key))
		return namesNode && e.Operator == corev1.NodeSelectorOpIn && len(e.Values) == 1
	})
}

func claimOf(c *corev1.PersistentVolumeClaim) model.VolumeClaim {
	claim := model.VolumeClaim{OneNode: !slices.Contains(c.Spec.AccessModes, corev1.ReadWriteMany) && !slices.Contains(c.Spec.AccessModes, corev1.ReadOnlyMany)}
	if owner := metav1.GetControllerOfNoCopy(c); owner != nil {
		claim.OwnerUID = string(owner.UID)
	}
	return claim
}
