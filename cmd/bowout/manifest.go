package main

import (
	_ "embed"
	"io"

	"github.com/spf13/cobra"

	"bowout/agent/config"
)

//go:embed manifest.yaml
var unitManifest string

// deploymentsManifest has roles of its own, so that a later manifest without the flag does not take the right away.
const deploymentsManifest = `---
# Lets agents on the kubelet's credentials see whether a Deployment's sole replica
# may run beside its replacement. Every kubelet can then read every Deployment.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: bowout-unit-deployments
rules:
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: bowout-unit-deployments
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: bowout-unit-deployments
subjects:
  - apiGroup: rbac.authorization.k8s.io
    kind: Group
    name: system:nodes
`

func newManifest() *cobra.Command {
	var readDeployments bool
	cmd := &cobra.Command{
		Use:   "manifest",
		Short: "Print what a cluster of systemd units needs, for kubectl apply",
		Long: `Print the seal policy, and roles that let kubelets read Nodes, disruption
budgets, endpoints and replica counts. Agents on the kubelet's credentials need
these to take turns at reboots and at drains for conditions. It grants no write.

It needs no cluster and changes nothing. The chart grants the same.`,
		Example: `  bowout manifest | kubectl apply -f -
  bowout manifest --read-deployments | kubectl apply -f -
  bowout manifest --read-deployments | kubectl delete --ignore-not-found -f -`,
		Args: atMost(0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			manifest := unitManifest
			if readDeployments {
				manifest += deploymentsManifest
			}
			_, err := io.WriteString(cmd.OutOrStdout(), manifest)
			return err
		},
	}
	cmd.Flags().BoolVar(&readDeployments, "read-deployments", false, "also let kubelets read Deployments, so that a sole replica gets a handover")
	config.AddFlags(cmd.Flags(), "kubeconfig", "node-name")
	return cmd
}
