package inplace

import (
	"strings"
	"testing"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/problem"
	"bowout/systemd"
)

const (
	stagingPath = "/k/plugins/kubernetes.io/csi/disk/1/globalmount"
	volumeOfA   = "/k/pods/a/volumes/kubernetes.io~csi/pv/mount"
	subPathOfA  = "/k/pods/a/volume-subpaths/pv/app/0"
	volumeOfB   = "/k/pods/b/volumes/kubernetes.io~csi/pv/mount"
)

func nodeWithVolumes(t *testing.T) (*node, *Runtime) {
	t.Helper()
	n := newNode(t)
	n.addPod("a", &fakeContainer{name: "app"})
	n.mounts = []systemd.Mount{
		{Path: "/", Device: "8:0", Root: "/"},
		{Path: stagingPath, Device: "8:16", Root: "/"},
		{Path: "/k/plugins/kubernetes.io/csi/disk/2/globalmount", Device: "8:32", Root: "/"},
		{Path: "/mnt/by-hand", Device: "8:16", Root: "/"},
		{Path: volumeOfA, Device: "8:16", Root: "/"},
		{Path: subPathOfA, Device: "8:16", Root: "/logs"},
		{Path: volumeOfB, Device: "8:16", Root: "/"},
		{Path: "/k/pods/a/volumes/kubernetes.io~csi/vault/mount", Type: "tmpfs", Device: "0:40", Root: "/"},
		{Path: "/k/pods/a/volumes/kubernetes.io~empty-dir/cache", Type: "xfs", Device: "8:0", Root: "/cache"},
		{Path: "/k/pods/a/volume-subpaths/config/app/1", Device: "8:0", Root: "/k/config"},
	}
	return n, n.takenOver()
}

func TestAStagingMountGoesWithTheLastPodThatUsesIt(t *testing.T) {
	n, r := nodeWithVolumes(t)
	for _, uid := range []string{"a", "none", "b"} {
		if got := r.Unmount(t.Context(), pass.Unmount{UID: uid, Until: time.Now().Add(time.Hour)}); got.Failure.Code != "" {
			t.Error(got.Failure)
		}
	}
	n.wantLog("unmount "+volumeOfA+" "+subPathOfA, "unmount "+volumeOfB, "unmount "+stagingPath)
}

func TestAVolumeThatStaysMountedIsNamed(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		spoil func(*node)
		text  string
	}{
		"it is busy":         {func(n *node) { n.busyPath = subPathOfA }, subPathOfA + " is still mounted"},
		"its server is dead": {func(n *node) { n.fault("Run", hang) }, volumeOfA + " was still mounted when the time was up"},
		"systemd refuses":    {func(n *node) { n.fault("Run", refuse) }, volumeOfA + " is still mounted: refused"},
	} {
		t.Run(name, func(t *testing.T) {
			n, r := nodeWithVolumes(t)
			c.spoil(n)
			got := r.Unmount(t.Context(), pass.Unmount{UID: "a", Until: time.Now().Add(time.Second)}).Failure
			if got.Code != problem.VolumeMounted || !strings.Contains(got.Text, c.text) {
				t.Errorf("got %v", got)
			}
		})
	}
}
