package software

import (
	"fmt"
	"io/fs"
	"runtime"
	"testing/fstest"

	"bowout/test/lab"
)

// importImages gives a host an image for each stop signal that the programs' official images have.
// Pods mount the programs from their host, which saves unpacking them, so an image holds only what /usr needs around it.
func (s *Stack) importImages(h *lab.Host) {
	files := fstest.MapFS{
		"etc/passwd": {Data: []byte("root:x:0:0::/:\npostgres:x:999:999::/:\nnobody:x:65534:65534::/:\n"), Mode: 0o644},
		"etc/group":  {Data: []byte("root:x:0:\npostgres:x:999:\nnobody:x:65534:\n"), Mode: 0o644},
		"tmp":        {Mode: fs.ModeDir | fs.ModeSticky | 0o777},
	}
	for _, dir := range []string{"bin", "lib", "lib64"} {
		files[dir] = &fstest.MapFile{Data: []byte("usr/" + dir), Mode: fs.ModeSymlink | 0o777}
	}
	for _, signal := range []string{"SIGTERM", "SIGINT", "SIGQUIT"} {
		config := fmt.Sprintf(`{"StopSignal": %q, "Env": ["PATH=/usr/sbin:/usr/bin"]}`, signal)
		archive, err := lab.ImageOf("lab.invalid/software:"+signal, runtime.GOARCH, config, files)
		lab.Must(s.t, err)
		const path = "/var/lib/software.tar"
		h.Write(path, string(archive))
		h.Must("ctr", "--namespace=k8s.io", "images", "import", path)
	}
}
