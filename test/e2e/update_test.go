//go:build lab

package e2e

import (
	"strings"
	"testing"

	"bowout/test/lab"
)

// offerUpdate makes a version of the package "sample" all that the host's apt knows of. $2 ends its postinst.
const offerUpdate = `set -eu
mkdir -p /srv/repo /srv/sample/DEBIAN && cd /srv
printf 'Package: sample\nVersion: %s\nArchitecture: all\nMaintainer: lab\nDescription: a sample\n' "$1" >sample/DEBIAN/control
printf '#!/bin/sh\n%s\n' "$2" | install /dev/stdin sample/DEBIAN/postinst
deb=sample_$1.deb
dpkg-deb --build sample repo/$deb
{ cat sample/DEBIAN/control; echo "Filename: ./$deb"; echo "Size: $(stat -c %s repo/$deb)"; echo "SHA256: $(sha256sum <repo/$deb | cut -c-64)"; } >repo/Packages
rm -rf /etc/apt/sources.list.d/* /var/lib/apt/lists/*
echo 'deb [trusted=yes] copy:/srv/repo ./' >/etc/apt/sources.list
`

// The rules count every Node of the cluster, so this test runs alone.
func TestAptUpdatesOnlyInATurnAndAFailedUpdateHalts(t *testing.T) {
	r := newReader(t, shared.Scene(t))
	offer := func(version, postinst string) { r.node.Must("sh", "-c", offerUpdate, "sh", version, postinst) }
	wantVersion := func(when, want string) {
		t.Helper()
		if got := r.node.Must("dpkg-query", "--show", "--showformat=${Version}", "sample"); strings.TrimSpace(got) != want {
			t.Fatalf("%s the package has version %s, want %s", when, got, want)
		}
	}
	r.deleteManifestAfterwards()
	r.run("bowout manifest | kubectl apply -f -")
	// The installation outlasts hook-timeout, so it needs the hook's own.
	r.node.Configure(lab.Settings{"reboots": "on-request", "reboot-soak": "0s", "hook-timeout": "1s"})
	r.install()
	lab.Wait(t, "the agent to publish its settings", func() bool { return annotated(r.s.Node, "bowout.dev/agent") })
	offer("1", "true")
	r.node.Must("dpkg", "-i", "/srv/repo/sample_1.deb")
	offer("2", "sleep 2")
	r.follow("updates.md")
	wantVersion("after a turn", "2")
	mustBeEvicted(t, r.app)

	offer("3", "exit 1")
	r.run("sudo systemctl reboot")
	wantVersion("after a plain reboot", "2")

	mustFail(t, r.s.Node.Command(nil, "reboot", r.s.Node.Name).Wait(), "has halted", "50-apt-upgrade", "dpkg returned an error")
	if !r.s.Node.State().Spec.Unschedulable || !r.node.Up() {
		t.Error("the half-updated node was uncordoned, or rebooted")
	}
}
