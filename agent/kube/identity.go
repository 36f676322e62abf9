package kube

import (
	"context"
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation"

	"bowout/agent/engine/pass"
	"bowout/agent/kube/conn"
	"bowout/agent/problem"
)

const kubeletPrefix = "system:node:"

// Identity says whose credentials are in use, and for which node.
type Identity struct {
	Node string
	// NodeFrom says how the node's name was found.
	NodeFrom string
	// Kubelet is true for the node's own credentials.
	Kubelet bool
	// Source is the file that holds the credentials.
	Source string
}

// ErrNoNode is wrapped by an error that giving the node's name would fix.
var ErrNoNode = errors.New("cannot tell which node is meant")

// Identity finds out who the client is. The node, once found, never changes.
func (c *Client) Identity(ctx context.Context) (Identity, error) {
	if known := c.identity.Load(); known != nil {
		return *known, nil
	}
	identity, err := c.identify(ctx)
	if err != nil {
		return identity, err
	}
	if err := checkNodeName(identity.Node); err != nil {
		return identity, err
	}
	c.identity.Store(&identity)
	return identity, nil
}

// User is the name by which the cluster knows the credentials, or is empty if it does not say.
func (c *Client) User(ctx context.Context) string {
	_, user, err := c.api.Credentials(ctx)
	if err != nil || user != "" {
		return user
	}
	self, _ := c.whoAmI(ctx)
	return self.Username
}

// isKubelet reports whether the credentials are known to be the node's own.
func (c *Client) isKubelet() bool {
	identity := c.identity.Load()
	return identity != nil && identity.Kubelet
}

func (c *Client) identify(ctx context.Context) (Identity, error) {
	source, user, err := c.api.Credentials(ctx)
	if err != nil {
		return Identity{}, err
	}
	id := Identity{Source: source}
	var bound string // the node that the credentials are tied to
	if user == "" {
		self, err := c.whoAmI(ctx)
		if err != nil && !forbiddenOrMissing(err) {
			return id, fmt.Errorf("ask whose credentials %s holds: %w", source, err)
		}
		user = self.Username
		if nodes := self.Extra["authentication.kubernetes.io/node-name"]; len(nodes) == 1 {
			bound = nodes[0]
		}
	}
	if name, ok := strings.CutPrefix(user, kubeletPrefix); ok {
		id.Kubelet, bound = true, strings.ToLower(name) // as the kubelet does with a hostname
	}
	switch given := c.options.NodeName; {
	case given != "" && id.Kubelet && given != bound:
		id.Node, id.NodeFrom = given, "the settings"
		err = c.checkOtherName(ctx, given, bound, source)
	case given != "":
		id.Node, id.NodeFrom = given, "the settings"
	case bound != "":
		id.Node, id.NodeFrom = bound, "the credentials"
	default:
		id.Node, err = c.nodeOfThisHost(ctx)
		id.NodeFrom = "this host's boot ID"
	}
	return id, err
}

// checkOtherName accepts a name that differs from the one in a kubelet's credentials. MicroK8s puts
// the hostname there, whatever the Node is called, and does not tie a kubelet to that name.
// The credentials must be able to write the Node, and it must not be plainly another host's.
func (c *Client) checkOtherName(ctx context.Context, given, bound, source string) error {
	mismatch := problem.Wrap(problem.NodeNameWrong,
		fmt.Errorf("the node is given as %q, but %s holds the credentials of node %s", given, source, bound), "correct one of them")
	if len(validation.IsDNS1123Subdomain(given)) > 0 {
		return mismatch
	}
	var node corev1.Node
	err := c.dryRunPatch(ctx, given, "{}", &node)
	if err == nil {
		if c.options.BootID != "" && node.Status.NodeInfo.BootID == c.options.BootID {
			return nil
		}
		// Just after a boot the Node still has the old ID. It will do if the credentials name no Node.
		if err = c.get(ctx, nil, nodesPath, bound); apierrors.IsNotFound(err) {
			return nil
		}
	}
	if err == nil || forbiddenOrMissing(err) {
		return mismatch
	}
	return fmt.Errorf("ask whether the credentials of node %s in %s are good for Node %s: %w", bound, source, given, err)
}

// nodeOfThisHost tries the kubelet's name and the hostname, and takes one only if that
// Node reports this very boot: the credentials could be for any cluster.
func (c *Client) nodeOfThisHost(ctx context.Context) (string, error) {
	names := []string{strings.ToLower(c.options.Hostname)}
	for _, user := range conn.KubeletUsers(c.options.Root) {
		names = append(names, strings.ToLower(strings.TrimPrefix(user, kubeletPrefix)))
	}
	for _, name := range names {
		if c.options.BootID == "" || len(validation.IsDNS1123Subdomain(name)) > 0 {
			continue
		}
		var node corev1.Node
		err := c.get(ctx, &node, nodesPath, name)
		if err == nil && node.Status.NodeInfo.BootID == c.options.BootID {
			return name, nil
		}
		if err != nil && !forbiddenOrMissing(err) {
			return "", fmt.Errorf("look for Node %s: %w", name, err)
		}
	}
	return "", problem.Wrap(problem.NodeNameUnknown,
		fmt.Errorf("%w: the credentials name none, and they show no Node of this host's name that reports its boot ID", ErrNoNode), "set node-name")
}

func (c *Client) nodeName(ctx context.Context) (string, error) {
	identity, err := c.Identity(ctx)
	return identity.Node, err
}

// forbiddenOrMissing tells an answer that will stay the same from a failure that is worth another try.
func forbiddenOrMissing(err error) bool {
	return conn.AnswerOf(err).Kind == pass.Forbidden || apierrors.IsNotFound(err)
}
