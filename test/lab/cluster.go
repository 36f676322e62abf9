package lab

import (
	"cmp"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

const (
	apiPort = "6443"
	// labUser is the lab itself and its controllers, which the audit log leaves out.
	labUser = "lab"
)

// The scheduler scores by node affinity alone, so a pod's preferred node always wins if it is open.
const schedulerConfig = `
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
clientConnection: {kubeconfig: %q, qps: 500, burst: 1000}
leaderElection: {leaderElect: false}
percentageOfNodesToScore: 100
profiles:
- plugins:
    score:
      disabled: [{name: "*"}]
      enabled: [{name: NodeAffinity}]
`

// ClusterOptions adapts the control plane to real kubelets.
type ClusterOptions struct {
	// Address is one more IP address at which the API server answers. It need not exist yet.
	Address string
	// MonitorNodes keeps Kubernetes' own timing for marking a silent node NotReady.
	// Without it, a node needs no heartbeat.
	MonitorNodes bool
	// APIServerArgs and ControllerArgs are added to those programs' flags.
	APIServerArgs, ControllerArgs []string
}

// Cluster is a real etcd, API server, controller manager and scheduler.
type Cluster struct {
	Env *Env
	// Server is the API server's URL on loopback, and ExternalServer its URL at [ClusterOptions.Address].
	Server, ExternalServer string
	// Client, Config and the file AdminKubeconfig may do anything, and leave no trace in the audit log.
	Client          *Client
	Config          *rest.Config
	AdminKubeconfig string

	owner   T
	options ClusterOptions
	dir     string
	ca      *authority
	audit   auditLog
	running []*Process
}

// StartCluster starts a control plane with no nodes, and stops it when t ends.
// The lab has room for one at a time.
func StartCluster(t T, env *Env, options ClusterOptions) *Cluster {
	t.Helper()
	dir, err := os.MkdirTemp(env.Work, "cluster")
	Must(t, err)
	c := &Cluster{Env: env, Server: "https://127.0.0.1:" + apiPort, owner: t, options: options, dir: dir}
	c.audit.path = filepath.Join(dir, "audit.log")
	c.ca, err = newAuthority()
	Must(t, err)
	addresses := []net.IP{net.IPv4(127, 0, 0, 1), net.IPv4(10, 96, 0, 1)}
	if options.Address != "" {
		addresses = append(addresses, net.ParseIP(options.Address))
		c.ExternalServer = "https://" + net.JoinHostPort(options.Address, apiPort)
	}
	serving, err := c.ca.issue(Identity{User: "kube-apiserver"}, addresses...)
	Must(t, err)
	c.AdminKubeconfig = filepath.Join(dir, "admin.conf")
	for name, text := range map[string]string{
		"ca.crt": string(c.ca.pem.cert), "ca.key": string(c.ca.pem.key),
		"api.crt": string(serving.cert), "api.key": string(serving.key),
		"admin.conf":     c.Kubeconfig(t, c.Server, Admin(labUser)),
		"audit.yaml":     auditPolicy,
		"scheduler.yaml": fmt.Sprintf(schedulerConfig, c.AdminKubeconfig),
	} {
		writeFile(t, filepath.Join(dir, name), text)
	}

	c.Config, err = clientcmd.BuildConfigFromFlags("", c.AdminKubeconfig)
	Must(t, err)
	c.Config.QPS, c.Config.ContentType, c.Config.WarningHandler = -1, runtime.ContentTypeProtobuf, rest.NoWarnings{}
	c.Client = NewClient(t, c.Config)

	t.Cleanup(c.kill)
	c.StartAPI(t)
	return c
}

// noCleanup leaves a process to [Cluster.kill]. A restarted control plane would otherwise
// end before the cleanups that were registered ahead of the restart, and that need it.
type noCleanup struct{ T }

func (noCleanup) Cleanup(func()) {}

func (c *Cluster) kill() {
	for _, process := range c.running {
		process.Kill()
	}
	c.running = nil
}

// StopAPI kills the whole control plane, as a power cut would. Every test shares it, so only one
// that is not parallel may call this. It is started again when t ends, if t has not done so.
func (c *Cluster) StopAPI(t T) {
	c.kill()
	t.Cleanup(func() { c.StartAPI(t) })
}

// StartAPI starts the control plane if it is stopped.
func (c *Cluster) StartAPI(t T) {
	t.Helper()
	if c.running != nil {
		return
	}
	ctx := c.owner.Context()
	file := func(name string) string { return filepath.Join(c.dir, name) }
	c.running = append(c.running, Spawn(noCleanup{c.owner}, []string{"ETCD_UNSUPPORTED_ARCH=arm64"}, c.Env.Etcd, "--data-dir", file("etcd"),
		"--listen-client-urls=http://127.0.0.1:2379", "--advertise-client-urls=http://127.0.0.1:2379",
		"--heartbeat-interval=10", "--election-timeout=100"))
	c.run("kube-apiserver", c.options.APIServerArgs,
		"--etcd-servers=http://127.0.0.1:2379", "--bind-address=0.0.0.0", "--secure-port="+apiPort,
		"--advertise-address="+cmp.Or(c.options.Address, "192.0.2.1"), "--endpoint-reconciler-type=none",
		"--tls-cert-file="+file("api.crt"), "--tls-private-key-file="+file("api.key"), "--client-ca-file="+file("ca.crt"),
		"--service-account-key-file="+file("ca.key"), "--service-account-signing-key-file="+file("ca.key"),
		"--service-account-issuer=https://lab.invalid", "--service-cluster-ip-range=10.96.0.0/16",
		"--authorization-mode=Node,RBAC", "--enable-admission-plugins=NodeRestriction", "--allow-privileged",
		"--audit-policy-file="+file("audit.yaml"), "--audit-log-path="+c.audit.path, "--audit-log-maxsize=4096")
	c.waitUntil(t, "the API server", func() bool {
		return c.Client.CoreV1().RESTClient().Get().AbsPath("/readyz").MaxRetries(0).Do(ctx).Error() == nil
	})

	grace := "24h"
	if c.options.MonitorNodes {
		grace = "50s"
	}
	c.run("kube-controller-manager", c.options.ControllerArgs,
		"--kubeconfig="+c.AdminKubeconfig, "--leader-elect=false", "--secure-port=0", "--root-ca-file="+file("ca.crt"),
		"--kube-api-qps=500", "--kube-api-burst=1000", "--node-monitor-grace-period="+grace)
	c.run("kube-scheduler", nil, "--config="+file("scheduler.yaml"), "--secure-port=0")

	probe := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "probe-"}}
	probe, err := c.Client.CoreV1().Namespaces().Create(ctx, probe, metav1.CreateOptions{})
	Must(t, err)
	c.waitUntil(t, "the controller manager", func() bool { return c.hasServiceAccount(probe.Name) })
}

func (c *Cluster) hasServiceAccount(namespace string) bool {
	_, err := c.Client.CoreV1().ServiceAccounts(namespace).Get(c.owner.Context(), "default", metav1.GetOptions{})
	return err == nil
}

func (c *Cluster) run(program string, extra []string, args ...string) {
	args = append(append([]string{filepath.Join(c.Env.Kube, program)}, args...), extra...)
	// Trade memory for CPU: the control plane shares its cores with the code under test.
	c.running = append(c.running, Spawn(noCleanup{c.owner}, []string{"GOGC=300"}, args...))
}

func (c *Cluster) waitUntil(t T, what string, ready func() bool) {
	t.Helper()
	WaitUpTo(t, 2*time.Minute, what, func() bool {
		for _, process := range c.running {
			if !process.Running() {
				t.Fatalf("%s exited:\n%s", process.cmd.Path, lastLines(process.Output(), 20))
			}
		}
		return ready()
	})
}

// Kubectl runs kubectl as the lab's administrator, fails t if it fails, and returns its output.
func (c *Cluster) Kubectl(t T, args ...string) string {
	t.Helper()
	env := []string{"KUBECONFIG=" + c.AdminKubeconfig, "HOME=" + c.dir}
	return Spawn(t, env, append([]string{filepath.Join(c.Env.Kube, "kubectl")}, args...)...).Succeed()
}

// Apply applies a manifest, and deletes its objects when t ends.
func (c *Cluster) Apply(t T, manifest string) {
	t.Helper()
	dir, err := os.MkdirTemp(c.dir, "manifest")
	Must(t, err)
	path := filepath.Join(dir, "objects.yaml")
	writeFile(t, path, manifest)
	t.Cleanup(func() { c.Kubectl(t, "delete", "--ignore-not-found", "--wait=false", "-f", path) })
	c.Kubectl(t, "apply", "--validate=false", "-f", path)
}

// ApplySealPolicy applies the shipped policy that keeps DaemonSet pods off a sealed node, until t ends.
func (c *Cluster) ApplySealPolicy(t T) {
	t.Helper()
	policy, err := os.ReadFile(filepath.Join(c.Env.Repo, "packaging/kubernetes/seal-policy.yaml"))
	Must(t, err)
	c.Apply(t, string(policy))
}

// writeFile replaces a file in one step, so that no reader sees half of it.
func writeFile(t T, path, text string) {
	t.Helper()
	Must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	Must(t, os.WriteFile(path+"~", []byte(text), 0o644))
	Must(t, os.Rename(path+"~", path))
}
