package provision

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// Packages installs those of the named system packages that are missing.
func (c Cache) Packages(ctx context.Context, names ...string) error {
	var missing []string
	for _, name := range names {
		status, _ := exec.CommandContext(ctx, "dpkg-query", "-W", "-f=${db:Status-Status}", name).Output()
		if string(status) != "installed" {
			missing = append(missing, name)
		}
	}
	if len(missing) == 0 {
		return nil
	}
	if !onPath("apt-get") {
		return fmt.Errorf("the lab needs Debian or Ubuntu, to install %s", strings.Join(missing, ", "))
	}
	c.sayf("installing system packages with apt-get: %s", strings.Join(missing, " "))
	// One broken third-party source fails the update, yet the install may still work.
	updateErr := Run(aptGet(ctx, "update"))
	if err := Run(aptGet(ctx, append([]string{"install", "-y", "--no-install-recommends"}, missing...)...)); err != nil {
		return errors.Join(updateErr, err)
	}
	return nil
}

// HostPackages installs what the lab needs of this machine itself.
func (c Cache) HostPackages(ctx context.Context) error {
	return c.Packages(ctx, "iproute2", "systemd", "systemd-container")
}

func aptGet(ctx context.Context, args ...string) *exec.Cmd {
	return AsRoot(ctx, append([]string{
		"env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-o", "DPkg::Lock::Timeout=300",
	}, args...)...)
}

// Etcd returns the path of Debian's etcd.
func (c Cache) Etcd(ctx context.Context) (string, error) {
	return c.unpacked(ctx, "etcd", "etcd-server")
}

// Promtool returns the path of Debian's promtool, which has had a package of its own since Debian 13.
func (c Cache) Promtool(ctx context.Context) (string, error) {
	return c.unpacked(ctx, "promtool", "promtool", "prometheus")
}

// unpacked takes a program from the first of the packages that exists. The package is
// unpacked and not installed, because installing it would start a server on the user's machine.
func (c Cache) unpacked(ctx context.Context, program string, packages ...string) (string, error) {
	if path, err := exec.LookPath(program); err == nil {
		return path, nil
	}
	dir, err := c.Entry(ctx, program, program+" from its Debian package", func(dir string) error {
		if err := os.Mkdir(dir, 0o755); err != nil {
			return err
		}
		deb, err := download(ctx, dir, packages)
		if err != nil {
			_ = Run(aptGet(ctx, "update")) // The second download reports what matters.
			if deb, err = download(ctx, dir, packages); err != nil {
				return err
			}
		}
		return errors.Join(Run(exec.CommandContext(ctx, "dpkg-deb", "-x", deb, dir)), os.Remove(deb))
	})
	return filepath.Join(dir, "usr/bin", program), err
}

func download(ctx context.Context, dir string, packages []string) (string, error) {
	failure := fmt.Errorf("found no package named %s", strings.Join(packages, " or "))
	for _, name := range packages {
		cmd := exec.CommandContext(ctx, "apt-get", "download", name)
		cmd.Dir = dir
		failure = errors.Join(failure, Run(cmd))
		if debs, _ := filepath.Glob(filepath.Join(dir, "*.deb")); len(debs) == 1 {
			return debs[0], nil
		}
	}
	return "", failure
}

// Root returns a bootable Debian tree with the given systemd: 247, 252 or 257.
func (c Cache) Root(ctx context.Context, systemd int) (string, error) {
	suite, ok := map[int]string{247: "bullseye", 252: "bookworm", 257: "trixie"}[systemd]
	if !ok {
		return "", fmt.Errorf("no Debian release is known to have systemd %d: use 247, 252 or 257", systemd)
	}
	return c.bootstrap(ctx, "debian-"+suite, fmt.Sprintf("systemd %d", systemd), suite)
}

// NodeRoot returns a bootable Debian 13 tree with all that a kubelet needs to run containers, and kube-proxy in its mode.
func (c Cache) NodeRoot(ctx context.Context) (string, error) {
	mode, err := ProxyMode()
	if err != nil {
		return "", err
	}
	name, packages := "debian-trixie-node", []string{"containerd", "runc", "containernetworking-plugins", "iptables", "iproute2", "jq"}
	if mode == "nftables" {
		name, packages = name+"-nftables", append(packages, "nftables")
	}
	return c.bootstrap(ctx, name, "containerd, runc and CNI plugins", "trixie", packages...)
}

// HAProxyRoot returns a tree with Debian 13's HAProxy and the libraries that it needs.
func (c Cache) HAProxyRoot(ctx context.Context) (string, error) {
	return c.tree(ctx, "debian-trixie-haproxy", "HAProxy", "trixie", "extract", "base-files", "haproxy")
}

func (c Cache) bootstrap(ctx context.Context, name, about, suite string, packages ...string) (string, error) {
	return c.tree(ctx, name, about, suite, "minbase", append([]string{"systemd", "systemd-sysv", "dbus"}, packages...)...)
}

func (c Cache) tree(ctx context.Context, name, about, suite, variant string, packages ...string) (string, error) {
	return c.Entry(ctx, name, fmt.Sprintf("Debian %s (%s) with mmdebstrap", suite, about), func(dir string) error {
		if err := c.Packages(ctx, "mmdebstrap", "debian-archive-keyring"); err != nil {
			return err
		}
		return Run(AsRoot(ctx, "mmdebstrap", "--variant="+variant, "--include="+strings.Join(packages, ","),
			"--keyring=/usr/share/keyrings/debian-archive-keyring.gpg",
			suite, dir, fmt.Sprintf("deb %s %s main", Mirror(ctx), suite)))
	})
}

// Mirror returns the Debian mirror that this machine uses, or else Debian's own.
func Mirror(ctx context.Context) string {
	out, _ := exec.CommandContext(ctx, "apt-get", "indextargets", "--format", "$(REPO_URI)", "Origin: Debian").Output()
	for uri := range strings.FieldsSeq(string(out)) {
		if strings.HasSuffix(uri, "/debian/") {
			return uri
		}
	}
	return "http://deb.debian.org/debian/"
}
