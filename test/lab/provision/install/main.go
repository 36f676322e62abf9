// Install fills the lab's cache ahead of time. The tests would otherwise do so when they first run.
package main

import (
	"context"
	"fmt"
	"os"

	"bowout/test/lab/provision"
)

func main() {
	if err := install(context.Background()); err != nil {
		fmt.Fprintln(os.Stderr, "lab:", err)
		os.Exit(1)
	}
}

func install(ctx context.Context) error {
	cache, err := provision.Open()
	if err != nil {
		return err
	}
	if err := cache.HostPackages(ctx); err != nil {
		return err
	}
	for _, tool := range []func(context.Context) (string, error){
		cache.Etcd, cache.Kubernetes, cache.Helm, cache.Promtool, cache.NodeRoot, cache.HAProxyRoot,
		cache.SoftwareRoot, cache.TraefikAndCoreDNS,
	} {
		if _, err := tool(ctx); err != nil {
			return err
		}
	}
	for _, systemd := range []int{247, 252, 257} {
		if _, err := cache.Root(ctx, systemd); err != nil {
			return err
		}
	}
	return nil
}
