// Package kube is the API server's objects and calls, as one node sees them. It translates them to
// and from the agent's terms. Package conn carries the requests, and only these two import client-go.
//
// To repeat a write that failed is for the caller, except that a claim for a turn or a slot
// may be written again from a fresh read of the Node.
package kube

import (
	"context"
	"net/http"
	"path"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"

	"bowout/agent/kube/conn"
	"bowout/agent/model"
)

// Options say how to find the cluster and the node.
type Options struct {
	// These are described at conn.Options.
	Kubeconfig, TokenFile, Context, Server, UserAgent, Root string
	Kubectl                                                 bool

	// NodeName is taken from the credentials if it is empty.
	NodeName string
	// Hostname and BootID identify this host, for credentials that name no node.
	Hostname, BootID string
	// Published is what the agent says of itself. Its stamp goes into each ShutdownProtected that is written.
	Published model.Published
}

// Client is the API server as one node sees it. It is safe for concurrent use.
type Client struct {
	options Options
	api     *conn.Client
	// identity is nil until it has been found.
	identity atomic.Pointer[Identity]
}

// New returns a client, which reads no file and opens no connection until it is used.
func New(o Options) *Client {
	cluster := conn.Options{Kubeconfig: o.Kubeconfig, TokenFile: o.TokenFile, Kubectl: o.Kubectl, Context: o.Context, Server: o.Server, UserAgent: o.UserAgent, Root: o.Root}
	return &Client{options: o, api: conn.New(cluster, newCodecs())}
}

// newCodecs knows only the kinds in use, which keeps the others out of memory.
func newCodecs() runtime.NegotiatedSerializer {
	scheme := runtime.NewScheme()
	for version, kinds := range map[schema.GroupVersion][]runtime.Object{
		corev1.SchemeGroupVersion: {&corev1.Pod{}, &corev1.PodList{}, &corev1.Node{}, &corev1.NodeList{}, &corev1.Event{},
			&corev1.PersistentVolumeClaim{}, &corev1.PersistentVolume{}, &corev1.ServiceList{},
			&corev1.Endpoints{}}, //nolint:staticcheck // a kubelet may not list EndpointSlices
		policyv1.SchemeGroupVersion: {&policyv1.Eviction{}, &policyv1.PodDisruptionBudget{}, &policyv1.PodDisruptionBudgetList{}},
	} {
		scheme.AddKnownTypes(version, kinds...)
		scheme.AddKnownTypes(version, &metav1.WatchEvent{})
	}
	scheme.AddKnownTypes(corev1.SchemeGroupVersion, &metav1.Status{}, &metav1.DeleteOptions{})
	return serializer.NewCodecFactory(scheme).WithoutConversion()
}

// Reconnect replaces the connection. urgent says whether there is a drain or a restore to do.
func (c *Client) Reconnect(urgent bool) { c.api.Reconnect(urgent) }

// OnLoopback reports whether the API server was last reached through this host itself.
func (c *Client) OnLoopback() bool { return c.api.OnLoopback() }

// Close lets go of the idle connections, for a command that goes on to another node.
func (c *Client) Close() { c.api.Close() }

// Contexts names the contexts of a kubeconfig, or of kubectl's if the path is empty.
func Contexts(path string) []string { return conn.Contexts(path) }

// get reads the object or list at a path.
func (c *Client) get(ctx context.Context, result runtime.Object, segments ...string) error {
	return c.api.Do(ctx, conn.Get(segments...), result)
}

// post creates an object at a path.
func (c *Client) post(ctx context.Context, object runtime.Object, segments ...string) error {
	return c.api.Do(ctx, conn.Request{Verb: http.MethodPost, Path: path.Join(segments...), Object: object}, nil)
}

// remove deletes the object at a path.
func (c *Client) remove(ctx context.Context, options *metav1.DeleteOptions, segments ...string) error {
	return c.api.Do(ctx, withDryRun(conn.Request{Verb: http.MethodDelete, Path: path.Join(segments...), Object: options}, options), nil)
}

// withDryRun repeats in the URL a dry run that the options ask for. Without that, an admission
// webhook takes an eviction for real, and one such as Strimzi's restarts the pod.
func withDryRun(request conn.Request, options *metav1.DeleteOptions) conn.Request {
	if len(options.DryRun) == 0 {
		return request
	}
	return request.With("dryRun", metav1.DryRunAll)
}
