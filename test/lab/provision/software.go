package provision

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
)

const (
	traefikVersion = "3.7.1"
	coreDNSVersion = "1.8.4"
)

// SoftwareRoot returns a tree with Debian 13's etcd, PostgreSQL, Valkey, nginx and rsyslog, and a shell to start them.
func (c Cache) SoftwareRoot(ctx context.Context) (string, error) {
	return c.tree(ctx, "debian-trixie-software", "etcd, PostgreSQL, Valkey, nginx and rsyslog", "trixie", "extract",
		"base-files", "dash", "libc-bin", "etcd-server", "postgresql-17", "valkey-server", "nginx", "rsyslog")
}

// TraefikAndCoreDNS returns a directory with those two programs, which Debian lacks:
// conda-forge's builds if micromamba is installed, else the official releases.
func (c Cache) TraefikAndCoreDNS(ctx context.Context) (string, error) {
	name := "traefik-" + traefikVersion + "-coredns-" + coreDNSVersion
	if onPath("micromamba") {
		return c.conda(ctx, name, "traefik="+traefikVersion, "coredns="+coreDNSVersion)
	}
	traefik := fmt.Sprintf("https://github.com/traefik/traefik/releases/download/v%s/traefik_v%[1]s", traefikVersion)
	coreDNS := fmt.Sprintf("https://github.com/coredns/coredns/releases/download/v%s/coredns_%[1]s_linux_%s.tgz", coreDNSVersion, runtime.GOARCH)
	dir, err := c.Entry(ctx, name, "Traefik and CoreDNS from their releases", func(dir string) error {
		bin := filepath.Join(dir, "bin")
		return errors.Join(
			fetchProgram(ctx, traefik+"_linux_"+runtime.GOARCH+".tar.gz", traefik+"_checksums.txt", bin, "traefik"),
			fetchProgram(ctx, coreDNS, coreDNS+".sha256", bin, "coredns"))
	})
	return filepath.Join(dir, "bin"), err
}

// fetchProgram puts one program from a release's archive in dir.
func fetchProgram(ctx context.Context, url, checksumsURL, dir, program string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	archive := filepath.Join(dir, program+".tar.gz")
	if err := fetchVerified(ctx, url, checksumsURL, archive); err != nil {
		return err
	}
	return errors.Join(Run(exec.CommandContext(ctx, "tar", "-xzf", archive, "-C", dir, program)), os.Remove(archive))
}
