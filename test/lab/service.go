package lab

import (
	"context"
	"encoding/base64"
	"fmt"
	"net"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"bowout/test/vm/record"
)

// webhookPort is where a [Webhook] witness takes admission reviews.
const webhookPort = 8443

// Expose puts a NodePort Service before a port of a workload, and returns the node port.
// It leads anywhere only after [RealScene.DeployKubeProxy].
func (s *RealScene) Expose(app string, port int32) int {
	s.t.Helper()
	return int(s.expose(app, port, corev1.ServiceSpec{Type: corev1.ServiceTypeNodePort}).Ports[0].NodePort)
}

// ExposeLocal is [RealScene.Expose] with externalTrafficPolicy: Local. A node passes
// the check at healthPort while it has a ready pod of its own.
func (s *RealScene) ExposeLocal(app string, port int32) (nodePort, healthPort int) {
	s.t.Helper()
	spec := s.expose(app, port, corev1.ServiceSpec{
		Type: corev1.ServiceTypeLoadBalancer, ExternalTrafficPolicy: corev1.ServiceExternalTrafficPolicyLocal,
	})
	return int(spec.Ports[0].NodePort), int(spec.HealthCheckNodePort)
}

func (s *RealScene) expose(app string, port int32, spec corev1.ServiceSpec) corev1.ServiceSpec {
	s.t.Helper()
	spec.Selector = selectApp(app).MatchLabels
	spec.Ports = []corev1.ServicePort{{Port: port, TargetPort: intstr.FromInt32(port)}}
	service, err := s.Client.CoreV1().Services(s.Namespace).Create(s.t.Context(),
		&corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: app}, Spec: spec}, metav1.CreateOptions{})
	Must(s.t, err)
	// A LoadBalancer Service would hold every later scene's hosts.
	s.t.Cleanup(func() {
		_ = s.Client.CoreV1().Services(s.Namespace).Delete(context.Background(), app, metav1.DeleteOptions{})
	})
	return service.Spec
}

// LetKubeletsReadDeployments grants, in the scene's namespace, what bowout manifest --read-deployments does in all.
func (s *Scene) LetKubeletsReadDeployments() {
	s.t.Helper()
	s.Kubectl(s.t, "create", "role", "deployments", "--verb=get", "--resource=deployments.apps", "-n", s.Namespace)
	s.Kubectl(s.t, "create", "rolebinding", "deployments", "--role=deployments", "--group=system:nodes", "-n", s.Namespace)
}

// KubeletPID is a shell command that sets $kubelet, wherever that process runs.
const KubeletPID = `kubelet=$(grep -lsx kubelet /proc/[0-9]*/comm | cut -d/ -f3)`

// KubeletIsPaused reports whether the kubelet's process is stopped by a signal.
func (h *Host) KubeletIsPaused() bool {
	return h.Run("sh", "-c", KubeletPID+`; grep -q '^State:.T' "/proc/$kubelet/status"`).Code == 0
}

const webhookManifest = `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: %s}
webhooks:
- name: witness.lab.invalid
  clientConfig: {url: "https://%s/admit", caBundle: %s}
  failurePolicy: Fail
  timeoutSeconds: 2
  sideEffects: None
  admissionReviewVersions: [v1]
  namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[1]s}}
  objectSelector: {matchExpressions: [{key: app, operator: NotIn, values: [%[4]s]}]}
  rules: [{apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}]
`

// DeployWebhook runs a fail-closed admission webhook as a pod on the main node. While the API server
// cannot reach that pod, through kube-proxy and the pod network, the scene can get no new pod but
// the webhook's own.
func (s *RealScene) DeployWebhook(name string) Pods {
	s.t.Helper()
	pair, err := s.ca.issue(Identity{User: name}, net.ParseIP(s.Node.IP()))
	Must(s.t, err)
	pods := s.Deploy(Workload{Name: name, Role: Webhook, Edit: func(pod *corev1.PodTemplateSpec) {
		main := &pod.Spec.Containers[0]
		main.Env = append(main.Env, corev1.EnvVar{Name: "TLS_PAIR", Value: string(pair.cert) + string(pair.key)})
	}})
	address := s.Node.Address(s.Expose(name, webhookPort))
	s.Apply(s.t, fmt.Sprintf(webhookManifest, s.Namespace, address, base64.StdEncoding.EncodeToString(s.CA()), name))
	Wait(s.t, "the webhook to be asked", func() bool { return s.AdmitsPods() && len(s.witnesses.All().Of(name, record.Admitted)) > 0 })
	return pods
}

// AdmitsPods reports whether the API server would accept a new pod in the scene's namespace.
func (s *RealScene) AdmitsPods() bool {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "probe"}, Spec: s.template(Workload{Name: "probe"}).Spec}
	_, err := s.Client.CoreV1().Pods(s.Namespace).Create(s.t.Context(), pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	return err == nil
}
