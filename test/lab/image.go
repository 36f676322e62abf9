package lab

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"testing/fstest"
)

// witnessImage is the only image that a real node has. containerd's configuration names it as the sandbox image too.
const witnessImage = "lab.invalid/witness:test"

// buildWitnessImage builds the witness, and returns the path of its image.
func buildWitnessImage(ctx context.Context, env *Env) (string, error) {
	binary, err := goBuild(ctx, env, "witness", "./test/vm/witness")
	if err != nil {
		return "", err
	}
	program, err := os.ReadFile(binary)
	if err != nil {
		return "", err
	}
	archive, err := WitnessArchive(witnessImage, runtime.GOARCH, program)
	if err != nil {
		return "", err
	}
	path := filepath.Join(env.Cache, "witness.tar")
	return path, os.WriteFile(path, archive, 0o644)
}

// WitnessArchive is the image of the witness program.
func WitnessArchive(image, architecture string, program []byte) ([]byte, error) {
	return imageArchive(image, architecture, "witness", program)
}

func imageArchive(image, architecture, path string, program []byte) ([]byte, error) {
	return ImageOf(image, architecture, fmt.Sprintf(`{"Entrypoint": [%q]}`, "/"+path), fstest.MapFS{path: {Data: program, Mode: 0o755}})
}

// ImageOf wraps files and a JSON config as `docker save` would. The layer is left uncompressed, which unpacks sooner.
func ImageOf(image, architecture, config string, files fstest.MapFS) ([]byte, error) {
	layer, err := tarball(files)
	if err != nil {
		return nil, err
	}
	return tarball(fstest.MapFS{
		"layer.tar": {Data: layer},
		"config.json": {Data: fmt.Appendf(nil, `{"architecture": %q, "os": "linux", "config": %s,
			"rootfs": {"type": "layers", "diff_ids": ["sha256:%x"]}}`, architecture, config, sha256.Sum256(layer))},
		"manifest.json": {Data: fmt.Appendf(nil, `[{"Config": "config.json", "RepoTags": [%q], "Layers": ["layer.tar"]}]`, image)},
	})
}

func tarball(files fstest.MapFS) ([]byte, error) {
	var out bytes.Buffer
	archive := tar.NewWriter(&out)
	err := errors.Join(archive.AddFS(files), archive.Close())
	return out.Bytes(), err
}
