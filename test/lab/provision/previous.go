package provision

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// previousCommit is the release from which this tree must take over a node in any state.
const previousCommit = "e8a0bcc8f7c57cbe75f9f884a435bffbf2048fce"

// PreviousChart returns the folder of the previous release's chart. It names the image localhost/bowout:previous.
func (c Cache) PreviousChart(ctx context.Context, repo string) (string, error) {
	return c.Entry(ctx, "chart-"+previousCommit[:7], "the chart of bowout's previous release", func(dir string) error {
		const script = `mkdir "$3"; git -C "$1" archive --output "$3/chart.tar" "$2:packaging/chart"; cd "$3"; tar -xf chart.tar; rm chart.tar
			sed -i 's/^appVersion: .*/appVersion: previous/' Chart.yaml`
		return Run(exec.CommandContext(ctx, "sh", "-ec", script, "sh", repo, previousCommit, dir))
	})
}

// Previous returns a folder with the previous release's bowout and bowout.service,
// which it builds from the git history of the checkout at repo.
func (c Cache) Previous(ctx context.Context, repo string) (string, error) {
	short := previousCommit[:7]
	return c.Entry(ctx, "released-"+short, "bowout's previous release", func(dir string) error {
		source := filepath.Join(dir, "source")
		if err := os.MkdirAll(source, 0o755); err != nil {
			return err
		}
		archive := filepath.Join(source, "source.tar")
		if err := Run(exec.CommandContext(ctx, "git", "-C", repo, "archive", "--output", archive, previousCommit)); err != nil {
			return fmt.Errorf("it is built from commit %s, which git cannot read in %s; run `git fetch --unshallow` there, or clone the whole history: %w", short, repo, err)
		}
		if err := Run(exec.CommandContext(ctx, "tar", "-xf", archive, "-C", source)); err != nil {
			return err
		}
		build := exec.CommandContext(ctx, "go", "build", "-trimpath", "-buildvcs=false", "-ldflags=-s -w", "-o", filepath.Join(dir, "bowout"), "./cmd/bowout")
		build.Dir, build.Env = source, append(os.Environ(), "CGO_ENABLED=0")
		if err := Run(build); err != nil {
			return err
		}
		if err := os.Rename(filepath.Join(source, "packaging/systemd/bowout.service"), filepath.Join(dir, "bowout.service")); err != nil {
			return err
		}
		return os.RemoveAll(source)
	})
}
