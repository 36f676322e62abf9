//go:build lab && slow

package packaging_test

import (
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestARelease(t *testing.T) {
	const build = `umask "$1"; make dist VERSION=1.2.3 ARCHES="$2" DIST="$3"`
	dist, base := t.TempDir(), "bowout_1.2.3_"+runtime.GOARCH
	shell(t, "..", build, "022", runtime.GOARCH, dist)

	t.Run("is the same when built again", func(t *testing.T) {
		again := t.TempDir()
		shell(t, "..", "export TZ=Asia/Tokyo; "+build, "077", runtime.GOARCH, again)
		if diff := cmp.Diff(contents(t, filepath.Join(dist, "SHA256SUMS")), contents(t, filepath.Join(again, "SHA256SUMS"))); diff != "" {
			t.Error(diff)
		}
	})

	t.Run("has a checksum for each of its six files", func(t *testing.T) {
		if out := shell(t, dist, "sha256sum --check SHA256SUMS"); strings.Count(out, "\n") != 6 {
			t.Error(out)
		}
	})

	t.Run("unpacks to a program with its manual and completions", func(t *testing.T) {
		root := t.TempDir()
		shell(t, root, `tar -xzf "$1"`, filepath.Join(dist, base+".tar.gz"))
		for script, want := range map[string]string{
			"usr/bin/kubectl-bowout version":                   "1.2.3",
			"usr/bin/kubectl_complete-bowout dr":               "drain",
			"cat usr/share/doc/bowout/hooks/no-firing-alerts":  "A check hook",
			"zcat usr/share/man/man1/bowout.1.gz":              ".SS bowout restore",
			"cat usr/share/bash-completion/completions/bowout": "complete -o default",
			"cat usr/lib/systemd/system/bowout.service":        "ExecStart=/usr/bin/bowout run",
		} {
			if !strings.Contains(shell(t, root, script), want) {
				t.Errorf("%s does not print %q", script, want)
			}
		}
	})

	t.Run("has a chart that names its image", func(t *testing.T) {
		image := renderDaemonSet(t, "bowout", filepath.Join(dist, "bowout-1.2.3.tgz")).Spec.Template.Spec.Containers[0].Image
		index := shell(t, dist, "tar -xOf bowout_1.2.3_image.tar index.json")
		if image != "localhost/bowout:1.2.3" || !strings.Contains(index, `"`+image+`"`) || !strings.Contains(index, `"localhost/bowout:latest"`) {
			t.Errorf("the chart runs %s, and the archive holds %s", image, index)
		}
	})

	t.Run("lists the modules that are linked in", func(t *testing.T) {
		sbom := contents(t, filepath.Join(dist, base+".cdx.json"))
		if !strings.Contains(sbom, "pkg:golang/k8s.io/client-go@v") || strings.Contains(sbom, "nfpm") {
			t.Error(sbom)
		}
	})
}
