// Package vm tests bowout on two Vagrant VMs that run a real kubelet, containerd and containers, and that really
// reboot. It is all tests, under the build tag "vm": run `make test-vm` or `make compare-vm`.
//
// Results come from witnesses, the programs in the pods, and never from bowout's own reports.
package vm
