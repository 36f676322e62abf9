package lab

import (
	"errors"

	appsv1 "k8s.io/client-go/kubernetes/typed/apps/v1"
	batchv1 "k8s.io/client-go/kubernetes/typed/batch/v1"
	corev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	nodev1 "k8s.io/client-go/kubernetes/typed/node/v1"
	policyv1 "k8s.io/client-go/kubernetes/typed/policy/v1"
	"k8s.io/client-go/rest"
)

// Client has the API groups that tests use. The whole clientset would add a hundred
// packages to every cold build, lint and vet.
type Client struct {
	apps   *appsv1.AppsV1Client
	batch  *batchv1.BatchV1Client
	core   *corev1.CoreV1Client
	node   *nodev1.NodeV1Client
	policy *policyv1.PolicyV1Client
}

// NewClient makes a client, which connects when it is first used.
func NewClient(t T, config *rest.Config) *Client {
	t.Helper()
	var c Client
	var errs [5]error
	c.apps, errs[0] = appsv1.NewForConfig(config)
	c.core, errs[2] = corev1.NewForConfig(config)
	c.node, errs[3] = nodev1.NewForConfig(config)
	c.policy, errs[4] = policyv1.NewForConfig(config)
	c.batch, errs[1] = batchv1.NewForConfig(config)
	Must(t, errors.Join(errs[:]...))
	return &c
}

// AppsV1 reaches Deployments, StatefulSets and DaemonSets.
func (c *Client) AppsV1() appsv1.AppsV1Interface { return c.apps }

// BatchV1 reaches Jobs.
func (c *Client) BatchV1() batchv1.BatchV1Interface { return c.batch }

// CoreV1 reaches Pods, Nodes and the rest of the core group.
func (c *Client) CoreV1() corev1.CoreV1Interface { return c.core }

// NodeV1 reaches RuntimeClasses.
func (c *Client) NodeV1() nodev1.NodeV1Interface { return c.node }

// PolicyV1 reaches PodDisruptionBudgets.
func (c *Client) PolicyV1() policyv1.PolicyV1Interface { return c.policy }
