package provision

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
)

const (
	defaultKubernetesVersion = "1.34.3"
	helmVersion              = "4.2.0"
)

func kubernetesPrograms() []string {
	return []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubectl", "kubelet", "kube-proxy"}
}

// ProxyMode returns the mode that kube-proxy runs in: $LAB_PROXY_MODE, or else iptables.
func ProxyMode() (string, error) {
	mode := cmp.Or(os.Getenv("LAB_PROXY_MODE"), "iptables")
	if mode != "iptables" && mode != "nftables" {
		return "", fmt.Errorf("LAB_PROXY_MODE is %q: use iptables or nftables", mode)
	}
	return mode, nil
}

// Kubernetes returns a directory that holds the Kubernetes programs: $LAB_KUBE_DIR, else conda-forge's
// build if micromamba is installed, else the official release. $LAB_KUBE_VERSION picks another version.
func (c Cache) Kubernetes(ctx context.Context) (string, error) {
	if dir := os.Getenv("LAB_KUBE_DIR"); dir != "" {
		for _, program := range kubernetesPrograms() {
			if _, err := os.Stat(filepath.Join(dir, program)); err != nil {
				return "", fmt.Errorf("LAB_KUBE_DIR must hold %s: %w", strings.Join(kubernetesPrograms(), ", "), err)
			}
		}
		return filepath.Abs(dir)
	}
	version := cmp.Or(os.Getenv("LAB_KUBE_VERSION"), defaultKubernetesVersion)
	name := "kubernetes-" + version
	if onPath("micromamba") {
		return c.conda(ctx, name, "kubernetes-server="+version, "kubernetes-client="+version)
	}
	return c.release(ctx, name, "https://dl.k8s.io/release/v"+version+"/bin/linux/"+runtime.GOARCH)
}

// Helm returns the path of helm: the user's own, else conda-forge's, else one built from source.
func (c Cache) Helm(ctx context.Context) (string, error) {
	if path, err := exec.LookPath("helm"); err == nil {
		return path, nil
	}
	name := "helm-" + helmVersion
	if onPath("micromamba") {
		bin, err := c.conda(ctx, name, "kubernetes-helm="+helmVersion)
		return filepath.Join(bin, "helm"), err
	}
	dir, err := c.Entry(ctx, name, "helm with go install", func(dir string) error {
		cmd := exec.CommandContext(ctx, "go", "install", "helm.sh/helm/v4/cmd/helm@v"+helmVersion)
		cmd.Env = append(os.Environ(), "GOBIN="+filepath.Join(dir, "bin"))
		return Run(cmd)
	})
	return filepath.Join(dir, "bin/helm"), err
}

func (c Cache) conda(ctx context.Context, name string, specs ...string) (string, error) {
	dir, err := c.Entry(ctx, name, strings.Join(specs, " ")+" from conda-forge", func(dir string) error {
		args := append([]string{"create", "-y", "-p", dir, "--override-channels", "-c", "conda-forge"}, specs...)
		return Run(exec.CommandContext(ctx, "micromamba", args...))
	})
	return filepath.Join(dir, "bin"), err
}

func (c Cache) release(ctx context.Context, name, baseURL string) (string, error) {
	dir, err := c.Entry(ctx, name, "Kubernetes from "+baseURL, func(dir string) error {
		if err := os.MkdirAll(filepath.Join(dir, "bin"), 0o755); err != nil {
			return err
		}
		for _, program := range kubernetesPrograms() {
			url := baseURL + "/" + program
			if err := fetchVerified(ctx, url, url+".sha256", filepath.Join(dir, "bin", program)); err != nil {
				return err
			}
		}
		return nil
	})
	return filepath.Join(dir, "bin"), err
}

// fetchVerified makes the file executable only once it matches a SHA-256 that is published at checksumsURL.
func fetchVerified(ctx context.Context, url, checksumsURL, path string) error {
	var published strings.Builder
	if err := fetch(ctx, checksumsURL, &published); err != nil {
		return err
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	hash := sha256.New()
	if err := errors.Join(fetch(ctx, url, io.MultiWriter(file, hash)), file.Close()); err != nil {
		return err
	}
	if got := hex.EncodeToString(hash.Sum(nil)); !strings.Contains(published.String(), got) {
		return fmt.Errorf("%s has the checksum %s, which %s does not list", url, got, checksumsURL)
	}
	return os.Chmod(path, 0o755)
}

func fetch(ctx context.Context, url string, to io.Writer) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("get %s: %s", url, response.Status)
	}
	if _, err := io.Copy(to, response.Body); err != nil {
		return fmt.Errorf("get %s: %w", url, err)
	}
	return nil
}
