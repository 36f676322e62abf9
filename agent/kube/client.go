// Package kube speaks to the API server for one node. It is the only importer
// of client-go. It translates objects and answers into the agent's terms and
// decides nothing: it retries no write, and gives every call a time-out.
package kube

import (
	"context"
	"encoding/json"
	"net"
	"net/http"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"

	"bowout/agent/model"
)

const (
	// requestTimeout outlasts the ten seconds for which the server itself retries an eviction.
	requestTimeout = 15 * time.Second
	// A connection is replaced after this much unanswered silence.
	urgentSilenceLimit, idleSilenceLimit = 3 * time.Second, 45 * time.Second
)

// Options say how to find the cluster and the node.
type Options struct {
	// Kubeconfig is a path. If it is empty, the credentials are looked for.
	Kubeconfig string
	// Kubectl looks first where kubectl would, and lets a credential plugin use the terminal.
	Kubectl bool
	// Context names a context of the kubeconfig other than its current one.
	Context string
	// Server replaces the API server's address.
	Server string
	// NodeName is taken from the credentials if it is empty.
	NodeName string
	// Hostname and BootID identify this host, for credentials that name no node.
	Hostname, BootID string
	// Slots is how many nodes may be out for a condition at once.
	Slots     int
	UserAgent string
	// Published is what the agent says of itself. Its stamp goes into each ShutdownProtected that is written.
	Published model.Published
	// Root is put before the paths at which credentials are looked for.
	Root string
}

// Client is the API server as one node sees it. It is safe for concurrent use.
type Client struct {
	options Options
	codecs  runtime.NegotiatedSerializer

	// connecting lets one caller at a time read the credentials. It is apart from
	// mu so that a slow disk cannot block Reconnect.
	connecting sync.Mutex
	// lastGood is the last reading of the credentials that made a connection. connecting guards it.
	lastGood *credentials
	// authenticators are by kubeconfig. connecting guards the map.
	authenticators map[string]*authenticator
	addresses      addressBook
	slots          slotMemory

	mu   sync.Mutex
	conn *connection
	// proven is the last connection that answered. provenFailed is true once it has failed a probe.
	proven       *connection
	provenFailed bool
	// unheard is true if the last connection was dropped because a request was not heard.
	unheard  bool
	identity *Identity
	urgent   bool
	// cancelSession ends the present session of Follow.
	cancelSession context.CancelFunc
}

// New returns a client, which reads no file and opens no connection until it is used.
func New(options Options) *Client {
	return &Client{options: options, codecs: newCodecs(), urgent: options.Kubectl, authenticators: map[string]*authenticator{}}
}

// newCodecs knows only the kinds in use, which keeps the others out of memory.
func newCodecs() runtime.NegotiatedSerializer {
	scheme := runtime.NewScheme()
	for version, kinds := range map[schema.GroupVersion][]runtime.Object{
		corev1.SchemeGroupVersion: {&corev1.Pod{}, &corev1.PodList{}, &corev1.Node{}, &corev1.NodeList{}, &corev1.Event{},
			&corev1.PersistentVolumeClaim{}, &corev1.PersistentVolume{}, &corev1.ServiceList{},
			&corev1.Endpoints{}}, //nolint:staticcheck // a kubelet may not list EndpointSlices
		policyv1.SchemeGroupVersion:       {&policyv1.Eviction{}, &policyv1.PodDisruptionBudget{}, &policyv1.PodDisruptionBudgetList{}},
		coordinationv1.SchemeGroupVersion: {&coordinationv1.Lease{}, &coordinationv1.LeaseList{}},
	} {
		scheme.AddKnownTypes(version, kinds...)
		scheme.AddKnownTypes(version, &metav1.WatchEvent{})
	}
	scheme.AddKnownTypes(corev1.SchemeGroupVersion, &metav1.Status{}, &metav1.DeleteOptions{})
	return serializer.NewCodecFactory(scheme).WithoutConversion()
}

// Reconnect says whether there is a drain or a restore to do. It has the credentials
// read again and the connection replaced, since an idle one may have died unnoticed.
// The old connection stands by until the new one has answered.
func (c *Client) Reconnect(on bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.urgent = on
	c.dropConnection()
	if c.cancelSession != nil {
		c.cancelSession()
	}
}

// OnLoopback reports whether the API server was last reached through this host itself.
func (c *Client) OnLoopback() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.proven == nil {
		return false
	}
	host := c.proven.rest.Get().URL().Hostname()
	return host == "localhost" || net.ParseIP(host).IsLoopback()
}

// Close lets go of the idle connections, for a command that goes on to another node.
func (c *Client) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, conn := range []*connection{c.conn, c.proven} {
		if conn != nil {
			conn.closeIdle()
		}
	}
}

// request starts a request that client-go will not repeat by itself: it would
// sleep on a Retry-After for up to 100 s.
func (conn *connection) request(verb string, path ...string) *rest.Request {
	return conn.rest.Verb(verb).AbsPath(path...).MaxRetries(0)
}

// do sends the request that build makes, and decodes the answer into result unless that is nil.
func (c *Client) do(ctx context.Context, result runtime.Object, build func(*connection) *rest.Request) error {
	return c.call(ctx, func(ctx context.Context, conn *connection) error {
		answer := build(conn).Do(ctx)
		if result == nil {
			return answer.Error()
		}
		return answer.Into(result)
	})
}

// doJSON is do for a kind that the codecs do not know. accept is a JSON media type.
func doJSON[T any](ctx context.Context, c *Client, accept string, result *T, build func(*connection) *rest.Request) error {
	return c.call(ctx, func(ctx context.Context, conn *connection) error {
		answer := build(conn).SetHeader("Accept", accept).Do(ctx)
		if err := answer.Error(); err != nil {
			return err
		}
		body, _ := answer.Raw() // its error is the one above
		return json.Unmarshal(body, result)
	})
}

// call gives one exchange a connection and a time-out.
func (c *Client) call(ctx context.Context, request exchange) error {
	err := c.send(ctx, func(ctx context.Context, conn *connection) error {
		timed, cancel := context.WithTimeout(ctx, requestTimeout)
		defer cancel()
		return request(timed, conn)
	})
	if err != nil {
		return oneLineError{err}
	}
	return nil
}

// get reads the object or list at a path.
func (c *Client) get(ctx context.Context, result runtime.Object, path ...string) error {
	return c.do(ctx, result, func(conn *connection) *rest.Request { return conn.request(http.MethodGet, path...) })
}

// post creates an object at a path.
func (c *Client) post(ctx context.Context, object runtime.Object, path ...string) error {
	return c.do(ctx, nil, func(conn *connection) *rest.Request { return conn.request(http.MethodPost, path...).Body(object) })
}

// remove deletes the object at a path.
func (c *Client) remove(ctx context.Context, options *metav1.DeleteOptions, path ...string) error {
	return c.do(ctx, nil, func(conn *connection) *rest.Request {
		return withDryRun(conn.request(http.MethodDelete, path...), options).Body(options)
	})
}

// withDryRun repeats in the URL a dry run that the options ask for. Without that, an admission
// webhook takes an eviction for real, and one such as Strimzi's restarts the pod.
func withDryRun(request *rest.Request, options *metav1.DeleteOptions) *rest.Request {
	if len(options.DryRun) == 0 {
		return request
	}
	return request.Param("dryRun", metav1.DryRunAll)
}

// evict posts the eviction of the pod at a path.
func (c *Client) evict(ctx context.Context, eviction *policyv1.Eviction, pod string) error {
	return c.do(ctx, nil, func(conn *connection) *rest.Request {
		return withDryRun(conn.request(http.MethodPost, pod, "eviction"), eviction.DeleteOptions).Body(eviction)
	})
}
