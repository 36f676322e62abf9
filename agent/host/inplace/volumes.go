package inplace

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/problem"
	"bowout/systemd"
)

// unmountScript takes the mounts side by side, so that a dead server holds up only its own.
// The sync is needed because only the last unmount of a file system writes it out.
const unmountScript = `for path; do { sync -f "$path"; umount --no-canonicalize --recursive "$path"; } & done; wait`

// Unmount syncs and unmounts a pod's persistent volumes, and then the staging mounts that no other pod uses.
// systemd does the work, since the agent has no right to, and must not hang on a dead server.
func (r *Runtime) Unmount(ctx context.Context, unmount pass.Unmount) pass.Unmounted {
	if err := r.unmountPod(ctx, unmount); err != nil {
		return pass.Unmounted{UID: unmount.UID, Failure: problem.Warn(problem.VolumeMounted, err.Error(), "see journalctl -u 'bowout-unmount-*'")}
	}
	return pass.Unmounted{UID: unmount.UID}
}

func (r *Runtime) unmountPod(ctx context.Context, unmount pass.Unmount) error {
	// The last look at the mounts comes after the limit.
	ctx, cancel := context.WithTimeout(ctx, max(time.Until(unmount.Until), 0)+killTimeout)
	defer cancel()
	mounts, err := r.system.Mounts(ctx)
	if err != nil {
		return err
	}
	volumes := volumesOf(unmount.UID, mounts)
	if len(volumes) > 0 && r.held.Load() == nil {
		return errors.New("the kubelet was not taken over, so the volumes are still its own")
	}
	mounts, err = r.unmountAll(ctx, slices.Concat(volumes, subPathsOf(unmount.UID, volumes, mounts)), unmount.Until)
	_, stagingErr := r.unmountAll(ctx, unusedStaging(volumes, mounts), unmount.Until)
	if err != nil {
		return err
	}
	return stagingErr
}

// unmountAll returns the host's mounts as they are afterwards, if it had any to unmount.
func (r *Runtime) unmountAll(ctx context.Context, targets []systemd.Mount, until time.Time) ([]systemd.Mount, error) {
	if len(targets) == 0 {
		return nil, nil
	}
	var paths []string
	for _, mount := range targets {
		paths = append(paths, mount.Path)
	}
	failure := context.DeadlineExceeded
	if limit := time.Until(until); limit > 0 {
		failure = r.system.Run(ctx, systemd.Script{Name: "unmount", Description: "Unmount the volumes of a stopped pod", Text: unmountScript, Args: paths, Limit: limit})
	}
	mounts, err := r.system.Mounts(ctx)
	if err != nil {
		return nil, err
	}
	left := slices.IndexFunc(mounts, func(m systemd.Mount) bool { return slices.Contains(paths, m.Path) })
	switch {
	case left >= 0 && errors.Is(failure, context.DeadlineExceeded):
		return mounts, fmt.Errorf("%s was still mounted when the time was up", mounts[left].Path)
	case left >= 0 && failure != nil:
		return mounts, fmt.Errorf("%s is still mounted: %w", mounts[left].Path, failure)
	case left >= 0:
		return mounts, fmt.Errorf("%s is still mounted", mounts[left].Path)
	case failure != nil:
		// A mount leaves the table before its file system has been written out.
		return mounts, fmt.Errorf("the unmount of %s was not seen to end: %w", strings.Join(paths, ", "), failure)
	}
	return mounts, nil
}

// volumesOf picks the mounts at KUBELET/pods/UID/volumes/PLUGIN/NAME whose data outlives the pod.
func volumesOf(uid string, mounts []systemd.Mount) (volumes []systemd.Mount) {
	for _, mount := range mounts {
		_, rest, found := strings.Cut(mount.Path, "/pods/"+uid+"/volumes/")
		plugin, _, _ := strings.Cut(strings.TrimPrefix(rest, "kubernetes.io~"), "/")
		ephemeral := slices.Contains([]string{"empty-dir", "secret", "configmap", "projected", "downward-api", "git-repo"}, plugin)
		inMemory := slices.Contains([]string{"tmpfs", "ramfs", "hugetlbfs"}, mount.Type)
		if found && !ephemeral && !inMemory && !slices.ContainsFunc(volumes, func(v systemd.Mount) bool { return within(mount.Path, v.Path) }) {
			volumes = append(volumes, mount)
		}
	}
	return volumes
}

func subPathsOf(uid string, volumes, mounts []systemd.Mount) (subPaths []systemd.Mount) {
	for _, mount := range mounts {
		if strings.Contains(mount.Path, "/pods/"+uid+"/volume-subpaths/") && slices.ContainsFunc(volumes, func(v systemd.Mount) bool { return showsPartOf(mount, v) }) {
			subPaths = append(subPaths, mount)
		}
	}
	return subPaths
}

// unusedStaging picks the mounts under KUBELET/plugins that the volumes were bound from, and that no pod has bound now.
func unusedStaging(volumes, mounts []systemd.Mount) (staging []systemd.Mount) {
	for _, mount := range mounts {
		for _, volume := range volumes {
			root := volume.Path[:strings.LastIndex(volume.Path, "/pods/")]
			usedByPod := func(m systemd.Mount) bool { return within(m.Path, root+"/pods") && showsPartOf(m, mount) }
			if strings.HasPrefix(mount.Path, root+"/plugins/") && showsPartOf(volume, mount) && !slices.ContainsFunc(mounts, usedByPod) {
				staging = append(staging, mount)
				break
			}
		}
	}
	return staging
}

func showsPartOf(part, whole systemd.Mount) bool {
	return part.Device == whole.Device && within(part.Root, whole.Root)
}

func within(path, folder string) bool {
	return path == folder || strings.HasPrefix(path, strings.TrimSuffix(folder, "/")+"/")
}
