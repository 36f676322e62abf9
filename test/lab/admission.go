package lab

import (
	"context"
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Admission is a validating webhook that the test itself serves.
type Admission struct {
	// Resource and Operation are as in a webhook's rule, such as "pods/eviction" and "CREATE".
	Resource, Operation string
	// Match is a CEL expression. It must accept only the scene's own objects.
	Match string
	// Review returns the refusal of a request for the named object, or nil. It may block until ctx ends.
	Review func(ctx context.Context, name string) *metav1.Status
}

// admissionManifest has a second webhook, for ConfigMaps, which shows when the API server has taken both up.
const admissionManifest = `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: %[1]s-admission}
webhooks:
- name: test.lab.invalid
  clientConfig: {url: "%[2]s/review", caBundle: %[3]s}
  timeoutSeconds: 30
  sideEffects: None
  admissionReviewVersions: [v1]
  rules: [{apiGroups: [""], apiVersions: [v1], resources: [%[4]s], operations: [%[5]s]}]
  matchConditions: [{name: own, expression: %[6]q}]
- name: probe.lab.invalid
  clientConfig: {url: "%[2]s/probe", caBundle: %[3]s}
  sideEffects: None
  admissionReviewVersions: [v1]
  namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[1]s}}
  rules: [{apiGroups: [""], apiVersions: [v1], resources: [configmaps], operations: [CREATE]}]
`

// Admit installs a webhook until the test ends, and waits until the API server calls it. A scene has room for one.
func (s *Scene) Admit(a Admission) {
	s.t.Helper()
	var probed atomic.Bool
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review struct{ Request struct{ UID, Name string } }
		if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		var refusal *metav1.Status
		if r.URL.Path == "/probe" {
			probed.Store(true)
		} else {
			refusal = a.Review(r.Context(), review.Request.Name)
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(map[string]any{ // It fails only if the API server has stopped waiting.
			"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview",
			"response": map[string]any{"uid": review.Request.UID, "allowed": refusal == nil, "status": refusal},
		})
	}))
	serving, err := s.ca.issueTLS(Identity{User: "admission"}, net.IPv4(127, 0, 0, 1))
	Must(s.t, err)
	server.TLS = &tls.Config{Certificates: serving}
	server.StartTLS()
	s.t.Cleanup(func() { _ = server.Config.Close() })

	s.Apply(s.t, fmt.Sprintf(admissionManifest, s.Namespace, server.URL, base64.StdEncoding.EncodeToString(s.CA()), a.Resource, a.Operation, a.Match))
	Wait(s.t, "the API server to call the webhook", func() bool {
		probe := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "probe"}}
		_, err := s.Client.CoreV1().ConfigMaps(s.Namespace).Create(s.t.Context(), probe, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return err == nil && probed.Load()
	})
}
