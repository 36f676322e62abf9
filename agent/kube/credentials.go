package kube

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"bowout/internal/problem"
)

const serviceAccountDir = "/var/run/secrets/kubernetes.io/serviceaccount"

// kubeletKubeconfigs are the places where distributions keep the kubelet's kubeconfig.
func kubeletKubeconfigs() []string {
	return []string{
		"/etc/kubernetes/kubelet.conf",                          // kubeadm, Canonical Kubernetes
		"/var/lib/rancher/k3s/agent/kubelet.kubeconfig",         // k3s
		"/var/lib/rancher/rke2/agent/kubelet.kubeconfig",        // RKE2
		"/var/lib/k0s/kubelet.conf",                             // k0s
		"/var/snap/microk8s/current/credentials/kubelet.config", // MicroK8s
		"/var/lib/kubelet/kubeconfig",                           // EKS, GKE, AKS
	}
}

type credentials struct {
	config *rest.Config
	// source is the file that they came from.
	source string
}

func findCredentials(o Options) (credentials, error) {
	if o.Kubeconfig != "" {
		return loadKubeconfig(o, &clientcmd.ClientConfigLoadingRules{ExplicitPath: o.Kubeconfig}, o.Kubeconfig)
	}
	if o.Kubectl {
		rules := clientcmd.NewDefaultClientConfigLoadingRules()
		rules.MigrationRules = nil // they would write to the user's home
		if i := slices.IndexFunc(rules.Precedence, exists); i >= 0 {
			return loadKubeconfig(o, rules, rules.Precedence[i])
		}
		if list := os.Getenv(clientcmd.RecommendedConfigPathEnvVar); list != "" {
			return credentials{}, problem.Wrap(problem.KubeconfigMissing, fmt.Errorf("KUBECONFIG names %s, which does not exist", list), "")
		}
	}
	if exists(filepath.Join(o.Root, serviceAccountDir, "token")) {
		return inCluster(o)
	}
	path := kubeletKubeconfig(o.Root)
	if path == "" {
		return credentials{}, problem.Wrap(problem.KubeconfigMissing, errors.New("found no kubeconfig"),
			"set kubeconfig, or wait for the kubelet's to appear at one of "+strings.Join(kubeletKubeconfigs(), ", "))
	}
	return loadKubeconfig(o, &clientcmd.ClientConfigLoadingRules{ExplicitPath: path}, path)
}

// exists counts a file that may not be read, so that the error names it.
func exists(path string) bool {
	info, err := os.Stat(path)
	return err == nil && !info.IsDir() || errors.Is(err, os.ErrPermission)
}

func kubeletKubeconfig(root string) string {
	for _, path := range kubeletKubeconfigs() {
		if path = filepath.Join(root, path); exists(path) {
			return path
		}
	}
	return ""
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
	if config.ExecProvider != nil && !o.Kubectl {
		config.ExecProvider.StdinUnavailable = true
	}
	return credentials{config: config, source: source}, nil
}

// inCluster takes the pod's token, but never the Service IP: that stops working
// with the network tier, and does not work after a boot until that tier is back.
func inCluster(o Options) (credentials, error) {
	server := o.Server
	if path := kubeletKubeconfig(o.Root); server == "" && path != "" {
		// Only the address is read. The key that the file names is not mounted.
		if file, err := clientcmd.LoadFromFile(path); err == nil {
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
