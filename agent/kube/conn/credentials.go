package conn

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"bowout/agent/problem"
)

const serviceAccountDir = "/var/run/secrets/kubernetes.io/serviceaccount"

// kubeletKubeconfigs are the places where distributions keep the kubelet's kubeconfig.
func kubeletKubeconfigs() []string {
	return []string{
		"/etc/kubernetes/kubelet.conf",                          // kubeadm, Canonical Kubernetes; on OpenShift, the kubelet's settings
		"/var/lib/rancher/k3s/agent/kubelet.kubeconfig",         // k3s
		"/var/lib/rancher/rke2/agent/kubelet.kubeconfig",        // RKE2
		"/run/k0s/kubelet-direct.conf",                          // k0s, on a controller that is also a worker
		"/run/k0s/nllb/kubeconfig.yaml",                         // k0s with node-local load balancing
		"/var/lib/k0s/kubelet.conf",                             // k0s
		"/var/snap/microk8s/current/credentials/kubelet.config", // MicroK8s
		"/var/lib/kubelet/kubeconfig",                           // EKS, GKE, AKS, OpenShift
		"/etc/kubernetes/kubelet/kubeconfig",                    // Bottlerocket
	}
}

type credentials struct {
	config *rest.Config
	// source is the file that they came from.
	source string
}

// findCredentials returns at least one set, or an error. There are several only with a token's file, or if several of the kubelet's kubeconfigs load.
func findCredentials(o Options) ([]credentials, error) {
	found, err := findKubeconfigs(o)
	if err != nil || !exists(o.TokenFile) {
		return found, err
	}
	// The token ends with its pod, and the agent must outlive that.
	token := credentials{config: rest.AnonymousClientConfig(found[0].config), source: o.TokenFile}
	token.config.BearerTokenFile = o.TokenFile
	return slices.Insert(found, 0, token), nil
}

func findKubeconfigs(o Options) ([]credentials, error) {
	only := func(found credentials, err error) ([]credentials, error) { return []credentials{found}, err }
	if o.Kubeconfig != "" {
		return only(loadKubeconfig(o, &clientcmd.ClientConfigLoadingRules{ExplicitPath: o.Kubeconfig}, o.Kubeconfig))
	}
	if o.Kubectl {
		rules := clientcmd.NewDefaultClientConfigLoadingRules()
		rules.MigrationRules = nil // they would write to the user's home
		if i := slices.IndexFunc(rules.Precedence, exists); i >= 0 {
			return only(loadKubeconfig(o, rules, rules.Precedence[i]))
		}
		if list := os.Getenv(clientcmd.RecommendedConfigPathEnvVar); list != "" {
			return nil, problem.Wrap(problem.KubeconfigMissing, fmt.Errorf("KUBECONFIG names %s, which does not exist", list), "")
		}
	}
	if exists(filepath.Join(o.Root, serviceAccountDir, "token")) {
		if o.Context != "" {
			// The pod's own cluster need not be the one that was meant.
			return nil, problem.Wrap(problem.KubeconfigMissing, fmt.Errorf("found no kubeconfig to look up the context %q in", o.Context), "set kubeconfig")
		}
		return only(inCluster(o))
	}
	return kubeletCredentials(o)
}

// Contexts names the contexts of a kubeconfig, or of kubectl's if the path is empty. One that cannot be read has none.
func Contexts(path string) []string {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath, rules.MigrationRules = path, nil
	file, err := rules.Load()
	if err != nil {
		return nil
	}
	return slices.Sorted(maps.Keys(file.Contexts))
}

// kubeletCredentials passes over a file that is not a usable kubeconfig, unless none is.
func kubeletCredentials(o Options) ([]credentials, error) {
	var found []credentials
	var faults []string
	for _, path := range presentKubeconfigs(o.Root) {
		if loaded, err := loadKubeconfig(o, &clientcmd.ClientConfigLoadingRules{ExplicitPath: path}, path); err == nil {
			found = append(found, loaded)
		} else {
			faults = append(faults, err.Error())
		}
	}
	switch {
	case len(found) > 0:
		return found, nil
	case len(faults) > 0:
		return nil, problem.Wrap(problem.KubeconfigUnusable, errors.New(strings.Join(faults, "; ")), "")
	}
	return nil, problem.Wrap(problem.KubeconfigMissing, errors.New("found no kubeconfig"),
		"set kubeconfig, or wait for the kubelet's to appear at one of "+strings.Join(kubeletKubeconfigs(), ", "))
}

// exists counts a file that may not be read, so that the error names it.
func exists(path string) bool {
	info, err := os.Stat(path)
	return err == nil && !info.IsDir() || errors.Is(err, os.ErrPermission)
}

func presentKubeconfigs(root string) (paths []string) {
	for _, path := range kubeletKubeconfigs() {
		if path = filepath.Join(root, path); exists(path) {
			paths = append(paths, path)
		}
	}
	return paths
}

func loadKubeconfig(o Options, rules *clientcmd.ClientConfigLoadingRules, source string) (credentials, error) {
	file, err := rules.Load()
	if err != nil {
		var cause *os.PathError
		if !exists(source) {
			return credentials{}, problem.Wrap(problem.KubeconfigMissing, fmt.Errorf("the kubeconfig %s does not exist", source), "")
		}
		if _, err := os.ReadFile(source); errors.As(err, &cause) {
			return credentials{}, problem.Wrap(problem.KubeconfigUnusable, fmt.Errorf("cannot read the kubeconfig %s: %w", source, cause.Err), "")
		}
		// A parser's message can quote the file, and with it a key.
		return credentials{}, problem.Wrap(problem.KubeconfigUnusable, fmt.Errorf("the kubeconfig %s cannot be parsed", source), "`kubectl config view` shows where")
	}
	overrides := &clientcmd.ConfigOverrides{CurrentContext: o.Context}
	overrides.ClusterInfo.Server = o.Server
	config, err := clientcmd.NewNonInteractiveClientConfig(*file, o.Context, overrides, rules).ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return credentials{}, problem.Wrap(problem.KubeconfigUnusable, fmt.Errorf("the kubeconfig %s names no cluster", source), "")
	}
	if err != nil {
		return credentials{}, problem.Wrap(problem.KubeconfigUnusable, fmt.Errorf("cannot use the kubeconfig %s: %w", source, err), "")
	}
	return credentials{config: config, source: source}, nil
}

// inCluster takes the pod's token, but never the Service IP: that stops working
// with the network tier, and does not work after a boot until that tier is back.
func inCluster(o Options) (credentials, error) {
	server := o.Server
	for _, path := range presentKubeconfigs(o.Root) {
		// Only the address is read. The key that the file names is not mounted.
		if file, err := clientcmd.LoadFromFile(path); err == nil && server == "" {
			if context := file.Contexts[file.CurrentContext]; context != nil && file.Clusters[context.Cluster] != nil {
				server = file.Clusters[context.Cluster].Server
			}
		}
	}
	if server == "" {
		return credentials{}, problem.Wrap(problem.APIAddressUnknown, errors.New("the API server's own address is not known"),
			"set api-server, or mount the kubelet's kubeconfig at /etc/kubernetes/kubelet.conf")
	}
	dir := filepath.Join(o.Root, serviceAccountDir)
	config := &rest.Config{Host: server, BearerTokenFile: filepath.Join(dir, "token")}
	config.CAFile = filepath.Join(dir, "ca.crt")
	return credentials{config: config, source: config.BearerTokenFile}, nil
}

// certificateUser is the user that a client certificate names, or "" with none.
func certificateUser(config *rest.Config) string {
	data := config.CertData
	if len(data) == 0 && config.CertFile != "" {
		data, _ = os.ReadFile(config.CertFile) // the server is asked instead
	}
	for block, rest := pem.Decode(data); block != nil && config.Impersonate.UserName == ""; block, rest = pem.Decode(rest) {
		if certificate, err := x509.ParseCertificate(block.Bytes); err == nil {
			return certificate.Subject.CommonName
		}
	}
	return ""
}

// Credentials names the file whose credentials are in use, and the user if they have a client certificate.
func (c *Client) Credentials(ctx context.Context) (source, user string, err error) {
	conn, err := c.connect(ctx)
	if err != nil {
		return "", "", err
	}
	return conn.source, certificateUser(conn.config), nil
}

// KubeletUsers names the user in the client certificate of each of the kubelet's kubeconfigs that loads.
func KubeletUsers(root string) (users []string) {
	kubelets, _ := kubeletCredentials(Options{Root: root}) // none is an answer too
	for _, kubelet := range kubelets {
		users = append(users, certificateUser(kubelet.config))
	}
	return users
}
