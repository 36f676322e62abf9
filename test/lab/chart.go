package lab

import (
	"context"
	"encoding/json"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"

	"bowout/test/lab/provision"
)

// The keys of [Env.Extra] that [BuildRelease] fills.
const (
	Deb           = "deb"
	Chart         = "chart"
	Image         = "image"
	PreviousChart = "previous-chart"
	PreviousImage = "previous-image"
)

// BuildRelease is a [Needs.Prepare] that makes the deb, the chart and the image, and the last two of the previous release.
func BuildRelease(ctx context.Context, cache provision.Cache, env *Env) error {
	dir := filepath.Join(env.Cache, "nodes-dist")
	for key, name := range map[string]string{
		Deb: "bowout_0.0.1_" + runtime.GOARCH + ".deb", Chart: "bowout-0.0.1.tgz", Image: "bowout_0.0.1_image.tar", PreviousImage: "previous.tar",
	} {
		env.Extra[key] = filepath.Join(dir, name)
	}
	err := provision.Run(exec.CommandContext(ctx, "make", "-C", env.Repo, "dist", "VERSION=0.0.1", "FORMATS=deb image chart", "ARCHES="+runtime.GOARCH, "DIST="+dir))
	if err != nil {
		return err
	}
	previous, err := cache.Previous(ctx, env.Repo)
	if err != nil {
		return err
	}
	if env.Extra[PreviousChart], err = cache.PreviousChart(ctx, env.Repo); err != nil {
		return err
	}
	program, err := os.ReadFile(filepath.Join(previous, "bowout"))
	if err != nil {
		return err
	}
	archive, err := imageArchive("localhost/bowout:previous", runtime.GOARCH, "usr/bin/bowout", program)
	if err != nil {
		return err
	}
	return os.WriteFile(env.Extra[PreviousImage], archive, 0o644)
}

// Release is an install of the chart by Helm. It grants reads to every kubelet of the cluster.
type Release struct {
	Name, Namespace string

	scene     *RealScene
	installed bool
}

// UseChart takes the package's unit off hosts that have not booted, and has [RealScene.Boot] install the chart for
// them alone, with the settings of the first. They keep /usr/bin/bowout, for commands. The lab needs [BuildRelease].
func (s *RealScene) UseChart() {
	s.t.Helper()
	s.chart = s.Release("bowout-"+s.Namespace, s.Namespace)
}

// HasChart reports whether [RealScene.UseChart] was called.
func (s *RealScene) HasChart() bool { return s.chart != nil }

// Release takes the package's unit off the hosts, and installs nothing yet. The release is uninstalled when the test ends.
func (s *RealScene) Release(name, namespace string) *Release {
	s.t.Helper()
	for _, h := range s.Hosts {
		Spawn(s.t, nil, "systemctl", "--root", h.Root, "disable", "bowout").Succeed()
		Must(s.t, os.Remove(filepath.Join(h.Root, "usr/lib/systemd/system/bowout.service")))
		h.forgetSettings()
		logOnFailure(s.t, "the chart's removal on "+h.Node.Name, func() string { return h.UnitJournal("bowout-remove-*") })
		logOnFailure(s.t, "the chart's pods on "+h.Node.Name, func() string {
			return Spawn(s.t, nil, "sh", "-c", `tail -n 8 "$0"/var/log/pods/*_bowout-*/*/*.log`, h.Root).Wait().Output
		})
	}
	r := &Release{Name: name, Namespace: namespace, scene: s}
	s.t.Cleanup(func() { r.Helm("uninstall", name, "--ignore-not-found").Succeed() })
	logOnFailure(s.t, "the chart's namespace", func() string { return r.Kubectl("get", "events,pods").Wait().Output })
	return r
}

// forgetSettings keeps what [Host.Configure] has written from reaching an agent of the chart's.
func (h *Host) forgetSettings() {
	h.t.Helper()
	Must(h.t, os.RemoveAll(filepath.Join(h.Root, "etc/systemd/system/bowout.service.d")))
}

// Environment lets helm and kubectl act as the lab's administrator.
func (r *Release) Environment() []string {
	s := r.scene
	return []string{"KUBECONFIG=" + s.AdminKubeconfig, "HOME=" + s.dir, "PATH=" + filepath.Dir(s.Env.Helm) + ":" + s.Env.Kube + ":" + os.Getenv("PATH")}
}

// Helm starts helm in the release's namespace.
func (r *Release) Helm(args ...string) *Process {
	r.scene.t.Helper()
	return Spawn(r.scene.t, r.Environment(), append([]string{r.scene.Env.Helm, "--namespace", r.Namespace}, args...)...)
}

// Kubectl starts kubectl in the release's namespace.
func (r *Release) Kubectl(args ...string) *Process {
	r.scene.t.Helper()
	return Spawn(r.scene.t, r.Environment(), append([]string{filepath.Join(r.scene.Env.Kube, "kubectl"), "--namespace", r.Namespace}, args...)...)
}

// Install loads the image and installs the chart, with no seal policy. It does not wait.
func (r *Release) Install(args ...string) {
	s := r.scene
	s.t.Helper()
	settings := Settings{"cloud": "none"}
	for _, layer := range s.Host.settings {
		maps.Copy(settings, layer)
	}
	values := map[string]json.RawMessage{}
	for key, value := range settings {
		if values[key] = json.RawMessage(value); !json.Valid(values[key]) {
			values[key] = json.RawMessage(strconv.Quote(value))
		}
	}
	encoded, err := json.Marshal(values)
	Must(s.t, err)
	for _, h := range s.Hosts {
		h.forgetSettings()
		h.LoadImage(s.Env.Extra[Image])
	}
	r.Helm(append([]string{"install", r.Name, s.Env.Extra[Chart], "--set-json=settings=" + string(encoded),
		"--set=sealPolicy=false,maxUnavailable=100%,nodeSelector." + sceneLabel + "=" + s.Namespace}, args...)...).Succeed()
	r.installed = true
}

// Upgrade changes some values, and does not wait.
func (r *Release) Upgrade(args ...string) {
	r.scene.t.Helper()
	r.Helm(append([]string{"upgrade", r.Name, r.scene.Env.Extra[Chart], "--reuse-values"}, args...)...).Succeed()
}

// WaitRolledOut waits until every node has a Ready pod of the latest revision.
func (r *Release) WaitRolledOut() {
	r.scene.t.Helper()
	r.Kubectl("rollout", "status", "daemonset/"+r.Name, "--timeout="+(2*Patience).String()).Succeed()
}

// Pods returns every pod that the release has had on the scene's first node, oldest first.
func (r *Release) Pods() Pods {
	return r.scene.AllPods().On(r.scene.Node).Where(func(p *Pod) bool { return p.Namespace == r.Namespace && strings.HasPrefix(p.Name, r.Name+"-") })
}

// LoadImage imports an image's archive into the runtime of a real node.
func (h *Host) LoadImage(archive string) {
	h.t.Helper()
	h.Copy(archive, "/root/image.tar")
	h.Must("sh", "-ec", "ctr --namespace=k8s.io images import /root/image.tar; rm /root/image.tar")
}
