//go:build lab

package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"bowout/test/cloudmock"
	"bowout/test/lab"
)

// reader types the first sh block of a page. As the manual says, a command with sudo runs on the node, and any
// other on an administrator's machine. A comment that quotes words after "says" is held to the output, and a command
// must succeed unless its comment has "exits 1".
type reader struct {
	t           *testing.T
	s           *lab.Scene
	node, admin *lab.Host
	app         lab.Pods
	// env is for every command. It keeps them away from any metadata service but a mock.
	env []string
	// before holds what happens between two commands, by the start of the second.
	before map[string]func()
}

// newReader boots two hosts that have no bowout agent, with one application on the node.
func newReader(t *testing.T, s *lab.Scene) *reader {
	t.Helper()
	r := &reader{t: t, s: s, node: s.Node.BareHost(257), admin: s.Spare.BareHost(257), env: []string{"HOME=/root", "BOWOUT_CLOUD=none"}}
	r.app = s.Deploy(lab.Workload{Name: "api", Stop: stopTime})
	r.node.Copy(s.Env.Extra["deb"], "/root/bowout_0.0.1_amd64.deb")
	r.admin.Copy(s.Env.Binary, "/usr/bin/bowout")
	r.admin.Copy(filepath.Join(s.Env.Kube, "kubectl"), "/usr/bin/kubectl")
	r.admin.Write("/root/.kube/config", s.Kubeconfig(t, s.Server, s.Node.Operator()))
	for _, h := range []*lab.Host{r.node, r.admin} {
		h.PowerOn()
		h.Node.ReportReady(h.BootID)
	}
	return r
}

func (r *reader) install() {
	r.t.Helper()
	r.node.Must("dpkg", "-i", "/root/bowout_0.0.1_amd64.deb")
	waitHostProtected(r.t, r.node)
}

// deleteManifestAfterwards takes back what a page grants to every kubelet.
func (r *reader) deleteManifestAfterwards() {
	manifest := r.s.WriteFile("manifest.yaml", r.s.Node.Command(nil, "manifest", "--read-deployments").Succeed())
	r.t.Cleanup(func() { r.s.Kubectl(r.t, "delete", "--ignore-not-found", "-f", manifest) })
}

func (r *reader) follow(page string) {
	r.t.Helper()
	text, err := os.ReadFile(filepath.Join(r.s.Env.Repo, "docs", page))
	lab.Must(r.t, err)
	block := regexp.MustCompile("(?s)```sh\n(.*?)```").FindStringSubmatch(string(text))
	if block == nil {
		r.t.Fatalf("%s has no sh block", page)
	}
	names := strings.NewReplacer("worker-1", r.s.Node.Name, "-n shop", "-n "+r.s.Namespace)
	// A command is a line, or a here-document.
	for _, command := range regexp.MustCompile(`(?m)^.*<<EOF\n(?s:.*?)^EOF$|^[^#\n].*`).FindAllString(block[1], -1) {
		for start, happen := range r.before {
			if strings.HasPrefix(command, start) {
				happen()
			}
		}
		r.run(names.Replace(command))
	}
}

func (r *reader) run(command string) {
	r.t.Helper()
	host := r.admin
	if strings.Contains(command, "sudo ") {
		host = r.node
	}
	args := append([]string{"env", "--chdir=/root"}, r.env...)
	process := host.Start(append(args, "bash", "-o", "pipefail", "-c", strings.ReplaceAll(command, "sudo ", ""))...)
	if regexp.MustCompile(`^(sudo )?(systemctl reboot|bowout poweroff|bowout reboot)`).MatchString(command) && !strings.Contains(command, "--dry-run") {
		r.node.WaitDown()
		r.node.Boot()
		waitHostProtected(r.t, r.node)
		if host == r.node {
			return // The shutdown may have killed the command, so its exit code says nothing.
		}
	}
	done, want := process.Wait(), 0
	if strings.Contains(command, "exits 1") {
		want = 1
	}
	if done.Code != want {
		r.t.Fatalf("%s\nexited with %d:\n%s", command, done.Code, done.Output)
	}
	if says := regexp.MustCompile(`# .*says "(.*)"`).FindStringSubmatch(command); says != nil && !strings.Contains(oneLine(done.Output), says[1]) {
		r.t.Fatalf("%s\nsaid:\n%s", command, done.Output)
	}
	if regexp.MustCompile(`dpkg -i|systemctl restart`).MatchString(command) {
		lab.Wait(r.t, "the agent to settle", func() bool {
			return regexp.MustCompile(`^(Protected|Observed)`).MatchString(unitProperty(r.node, "StatusText"))
		})
	}
}

// These pages apply the manifest, which is for every kubelet, so they run alone.
func TestTheManualsPagesForAWholeCluster(t *testing.T) {
	t.Run("try it", func(t *testing.T) {
		r := newReader(t, shared.Scene(t))
		r.deleteManifestAfterwards()
		r.s.Protect(lab.Budget{Name: "api", App: "api", MinAvailable: 1})
		r.follow("try-it.md")
		mustBeEvicted(t, r.app)
	})

	t.Run("install", func(t *testing.T) {
		r := newReader(t, shared.Scene(t))
		r.deleteManifestAfterwards()
		r.follow("install.md")
		lab.AssertUntouched(t, r.app)
	})

	t.Run("patch a fleet", func(t *testing.T) {
		r := newReader(t, shared.Scene(t))
		r.deleteManifestAfterwards()
		r.node.Configure(lab.Settings{"reboot-soak": "0s"})
		r.install()
		r.before = map[string]func(){"bowout reboot": func() {
			lab.Wait(t, "the agent to publish its new settings", func() bool {
				return strings.Contains(r.s.Node.State().Annotations["bowout.dev/agent"], "when-needed")
			})
		}}
		r.follow("patching.md")
		mustBeEvicted(t, r.app)
	})
}

func TestTheManualsPagesForOneNode(t *testing.T) {
	t.Parallel()

	for _, page := range []string{"reboot.md", "power-cuts.md", "manual-drain.md"} {
		t.Run(page, func(t *testing.T) {
			r := newReader(t, scene(t))
			r.install()
			r.follow(page)
			lab.AssertClean(t, r.app)
			awaitRestore(t, r.s.Node)
		})
	}

	t.Run("run spot nodes", func(t *testing.T) {
		r := newReader(t, scene(t))
		mock, settings := metadata(t, "aws")
		r.node.Configure(settings)
		r.env = append(r.env, "BOWOUT_CLOUD=aws", "BOWOUT_METADATA_URL="+settings["metadata-url"])
		r.install()
		r.before = map[string]func(){"bowout report": func() {
			mock.Set(cloudmock.AWSSpot, cloudmock.Spot(time.Now().Add(2*time.Minute)))
			lab.Wait(t, "the drain", r.app.Gone)
			awaitEvent(t, r.s, r.s.Node.Name, "DrainStarted")
			r.node.CutPower()
			r.s.Node.Delete()
		}}
		r.follow("spot-nodes.md")
		mustBeEvicted(t, r.app)
	})

	t.Run("find out what went wrong", func(t *testing.T) {
		r := newReader(t, scene(t))
		r.install()
		r.run("sudo systemctl reboot")
		r.follow("troubleshooting.md")
	})
}
