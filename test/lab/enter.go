package lab

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"bowout/test/lab/provision"
)

// envVariable carries the Env, as JSON, into the namespaces.
const envVariable = "LAB_INSIDE"

// Needs lists what must be installed first, since the lab has no network.
type Needs struct {
	// Systemd lists the versions that hosts will run: 247, 252 or 257.
	Systemd        []int
	Helm, Promtool bool
	// RealNodes is for [StartReal].
	RealNodes bool
	// Software is for the package software.
	Software bool
	// Prepare runs outside the namespaces, as the calling user, and may fill [Env.Extra].
	Prepare func(ctx context.Context, cache provision.Cache, env *Env) error
}

// Env says where things are inside the lab.
type Env struct {
	// Repo is the project's root, and Binary the bowout built from it.
	Repo, Binary string
	// Work is a directory in memory that vanishes with the lab.
	Work string
	// Kube is the directory of the Kubernetes programs.
	Kube                        string
	Cache, Etcd, Helm, Promtool string
	// Roots holds a Debian tree for each version of systemd.
	Roots map[int]string
	// NodeRoot is the Debian tree of real nodes, and WitnessImage the archive of their pods' image.
	NodeRoot, WitnessImage string
	// HAProxyRoot is a tree with HAProxy and its libraries.
	HAProxyRoot string
	// SoftwareRoot is a tree with Debian's databases and servers, and SoftwareBin a directory with those that Debian lacks.
	SoftwareRoot, SoftwareBin string
	// Extra holds what [Needs.Prepare] found or made.
	Extra map[string]string
}

// Enter installs what is needed, builds bowout, and runs this program again, as root, in
// private network, mount and PID namespaces with an empty /run. It returns only there, so
// call it first in main or TestMain. Labs that share a cache run one at a time.
func Enter(needs Needs) *Env {
	var code int
	var err error
	switch encoded := os.Getenv(envVariable); {
	case encoded == "":
		code, err = launch(needs)
	case os.Getpid() == 1:
		code, err = supervise()
	case os.Getppid() != 1:
		err = errors.New(envVariable + " is for the lab's own use: unset it")
	default:
		var env Env
		if err = json.Unmarshal([]byte(encoded), &env); err == nil {
			return &env
		}
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "lab:", err)
		code = 1
	}
	os.Exit(code)
	return nil
}

func launch(needs Needs) (int, error) {
	cache, err := provision.Open()
	if err != nil {
		return 0, err
	}
	turn, err := cache.Lock("lab")
	if err != nil {
		return 0, err
	}
	defer turn.Close()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	env, err := prepare(ctx, cache, needs)
	if err != nil {
		return 0, err
	}
	return isolate(ctx, env, nil, os.Args[1:], os.Stdout, os.Stderr)
}

func prepare(ctx context.Context, cache provision.Cache, needs Needs) (*Env, error) {
	module, err := exec.CommandContext(ctx, "go", "env", "GOMOD").Output()
	if err != nil {
		return nil, fmt.Errorf("find the project's root: %w", err)
	}
	env := &Env{
		Repo: filepath.Dir(string(module)), Work: "/run/lab", Cache: cache.Dir,
		Roots: map[int]string{}, Extra: map[string]string{},
	}
	if err := cache.HostPackages(ctx); err != nil {
		return nil, err
	}
	for _, tool := range []struct {
		wanted  bool
		path    *string
		install func(context.Context) (string, error)
	}{
		{true, &env.Etcd, cache.Etcd},
		{true, &env.Kube, cache.Kubernetes},
		{needs.Helm, &env.Helm, cache.Helm},
		{needs.Promtool, &env.Promtool, cache.Promtool},
		{needs.RealNodes, &env.NodeRoot, cache.NodeRoot},
		{needs.RealNodes, &env.HAProxyRoot, cache.HAProxyRoot},
		{needs.Software, &env.SoftwareRoot, cache.SoftwareRoot},
		{needs.Software, &env.SoftwareBin, cache.TraefikAndCoreDNS},
		{needs.RealNodes, &env.WitnessImage, func(ctx context.Context) (string, error) { return buildWitnessImage(ctx, env) }},
	} {
		if !tool.wanted {
			continue
		}
		if *tool.path, err = tool.install(ctx); err != nil {
			return nil, err
		}
	}
	for _, version := range needs.Systemd {
		if env.Roots[version], err = cache.Root(ctx, version); err != nil {
			return nil, err
		}
	}
	if _, err := os.Stat(filepath.Join(env.Kube, "kube-proxy")); err != nil && needs.RealNodes {
		return nil, fmt.Errorf("remove %s, so that it is installed afresh: %w", filepath.Dir(env.Kube), err)
	}
	if env.Binary, err = build(ctx, env); err != nil {
		return nil, err
	}
	if needs.Prepare != nil {
		return env, needs.Prepare(ctx, cache, env)
	}
	return env, nil
}

func build(ctx context.Context, env *Env) (string, error) {
	if given := os.Getenv("LAB_BINARY"); given != "" {
		return filepath.Abs(given)
	}
	return goBuild(ctx, env, "bowout", "./cmd/bowout")
}

func goBuild(ctx context.Context, env *Env, name, pkg string) (string, error) {
	binary := filepath.Join(env.Cache, name)
	cmd := exec.CommandContext(ctx, "go", "build", "-trimpath", "-tags=grpcnotrace", "-ldflags=-s -w", "-o", binary, pkg)
	cmd.Dir, cmd.Env = env.Repo, append(os.Environ(), "CGO_ENABLED=0")
	return binary, provision.Run(cmd)
}

// isolate runs this program with some flags as process 1 of new namespaces, under the command wrapper if there is one.
func isolate(ctx context.Context, env *Env, wrapper, flags []string, stdout, stderr io.Writer) (int, error) {
	self, err := os.Executable()
	if err != nil {
		return 0, err
	}
	encoded, err := json.Marshal(env)
	if err != nil {
		return 0, err
	}
	// sudo drops the environment, so what the lab needs of it goes on the command line.
	args := []string{"env", envVariable + "=" + string(encoded), "PATH=" + os.Getenv("PATH") + ":/usr/sbin:/sbin"}
	for _, variable := range os.Environ() {
		if strings.HasPrefix(variable, "LAB_") || strings.HasPrefix(variable, "NO_COLOR=") {
			args = append(args, variable)
		}
	}
	args = append(args, "unshare", "--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc", self)
	cmd := provision.AsRoot(ctx, slices.Concat(wrapper, args, flags)...)
	cmd.Stdout, cmd.Stderr = stdout, stderr

	// The lab ends when its input does. Unlike a signal, that passes through sudo,
	// and it happens even if this process is killed.
	lifeline, err := cmd.StdinPipe()
	if err != nil {
		return 0, err
	}
	cmd.Cancel = lifeline.Close
	if err := cmd.Run(); cmd.ProcessState == nil {
		return 0, err
	}
	return cmd.ProcessState.ExitCode(), nil
}
