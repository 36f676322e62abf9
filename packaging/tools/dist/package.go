package main

import (
	"io"
	"path/filepath"

	"github.com/goreleaser/nfpm/v2"
	"github.com/goreleaser/nfpm/v2/deb"
	"github.com/goreleaser/nfpm/v2/files"
	"github.com/goreleaser/nfpm/v2/rpm"
)

const summary = "Drains a Kubernetes node when its host shuts down"

func (r release) writePackage(w io.Writer, arch, format string) error {
	tree, err := readTree(r.tree(arch))
	if err != nil {
		return err
	}
	// The package owns no config file, so no upgrade can touch or ask about one.
	contents := files.Contents{
		{Destination: "/etc/bowout", Type: files.TypeDir},
		{Destination: "/usr/share/bowout", Type: files.TypeDir},
		{Destination: "/usr/share/doc/bowout", Type: files.TypeDir},
		{Destination: "/usr/share/doc/bowout/hooks", Type: files.TypeDir},
	}
	for _, f := range tree {
		content := &files.Content{
			Source:      filepath.Join(r.tree(arch), f.name),
			Destination: "/" + f.name,
			FileInfo:    &files.ContentFileInfo{Mode: f.mode(), MTime: r.time},
		}
		if f.link != "" {
			content.Source, content.Type = f.link, files.TypeSymlink
		}
		// rpm removes only the directories that a package lists.
		if dir := filepath.Dir(content.Destination); filepath.Base(f.name) == "bowout.conf" {
			contents = append(contents, &files.Content{Destination: dir, Type: files.TypeDir})
		}
		contents = append(contents, content)
	}
	info := nfpm.WithDefaults(&nfpm.Info{
		Name:       "bowout",
		Arch:       arch,
		Version:    r.version,
		Section:    "admin",
		Priority:   "optional",
		Maintainer: "The bowout project",
		MTime:      r.time,
		Description: summary + "\n" +
			"bowout holds a shutdown with a logind delay lock, evicts the node's pods in\n" +
			"order, and returns the node to service after the boot.",
		Overridables: nfpm.Overridables{
			Depends:  []string{"systemd", "dbus"},
			Contents: contents,
			Scripts: nfpm.Scripts{
				PreInstall:  "packaging/scripts/preinstall.sh",
				PostInstall: "packaging/scripts/postinstall.sh",
				PreRemove:   "packaging/scripts/preremove.sh",
				PostRemove:  "packaging/scripts/postremove.sh",
			},
			RPM: nfpm.RPM{BuildHost: "localhost"},
		},
	})
	if format == "rpm" {
		return rpm.DefaultRPM.Package(info, w)
	}
	info.Depends = []string{"systemd", "dbus | dbus-system-bus"}
	return deb.Default.Package(info, w)
}
