package main

import (
	"bytes"
	"encoding/pem"
	"io"
	"os"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"golang.org/x/crypto/x509roots/fallback/bundle"
)

// imageName names no registry, so a node that lacks the image fails to pull it
// and never runs someone else's image of that name.
const imageName = "localhost/bowout"

// writeImage writes an OCI archive of one image for all architectures. It is
// tagged with the version, for the chart, and "latest", for the plain manifest.
func (r release) writeImage(w io.Writer) error {
	var index v1.ImageIndex = empty.Index
	for _, arch := range r.arches {
		image, err := r.image(arch)
		if err != nil {
			return err
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{
			Add:        image,
			Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: arch}},
		})
	}
	dir, err := os.MkdirTemp("", "bowout-image-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	store, err := layout.Write(dir, empty.Index)
	if err != nil {
		return err
	}
	for _, tag := range []string{r.version, "latest"} {
		names := map[string]string{"org.opencontainers.image.ref.name": tag, "io.containerd.image.name": imageName + ":" + tag}
		if err := store.AppendIndex(index, layout.WithAnnotations(names)); err != nil {
			return err
		}
	}
	files, err := readTree(dir)
	if err != nil {
		return err
	}
	return r.writeTar(w, files)
}

func (r release) image(arch string) (v1.Image, error) {
	binary, err := os.ReadFile(r.binary(arch))
	if err != nil {
		return nil, err
	}
	var root bytes.Buffer
	if err := r.writeTar(&root, []file{
		{name: "etc/ssl/certs/ca-certificates.crt", data: rootCertificates()},
		{name: "usr/bin/bowout", data: binary, executable: true},
	}); err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(root.Bytes())), nil }
	layer, err := tarball.LayerFromOpener(open, tarball.WithMediaType(types.OCILayer), tarball.WithCompressedCaching)
	if err != nil {
		return nil, err
	}
	base := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
	base, err = mutate.ConfigFile(base, &v1.ConfigFile{
		OS:           "linux",
		Architecture: arch,
		Created:      v1.Time{Time: r.time},
		RootFS:       v1.RootFS{Type: "layers"},
		Config: v1.Config{
			Entrypoint: []string{"/usr/bin/bowout"},
			Cmd:        []string{"run"},
			Env:        []string{"PATH=/usr/bin"},
			Labels: map[string]string{
				"org.opencontainers.image.title":       "bowout",
				"org.opencontainers.image.description": summary,
				"org.opencontainers.image.version":     r.version,
			},
		},
	})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(base, layer)
}

// rootCertificates returns Mozilla's root certificates, for an HTTPS webhook. A PEM
// file cannot say that a root is trusted only in part, so those are left out.
func rootCertificates() []byte {
	var text []byte
	for root := range bundle.Roots() {
		if root.Constraint == nil {
			text = append(text, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	return text
}
