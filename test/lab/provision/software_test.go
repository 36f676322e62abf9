package provision

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

func TestAProgramIsUnpackedOnlyFromAnArchiveWhoseChecksumIsListed(t *testing.T) {
	site := t.TempDir()
	pack := exec.CommandContext(t.Context(), "sh", "-ec", "echo program >traefik; tar -czf release.tgz traefik")
	pack.Dir = site
	if err := Run(pack); err != nil {
		t.Fatal(err)
	}
	archive, err := os.ReadFile(filepath.Join(site, "release.tgz"))
	if err != nil {
		t.Fatal(err)
	}
	server := httptest.NewServer(http.FileServer(http.Dir(site)))
	defer server.Close()

	other := fmt.Sprintf("%x  other.tgz\n", sha256.Sum256(nil))
	for checksums, want := range map[string]string{other: "", other + fmt.Sprintf("%x  release.tgz\n", sha256.Sum256(archive)): "program\n"} {
		if err := os.WriteFile(filepath.Join(site, "checksums.txt"), []byte(checksums), 0o644); err != nil {
			t.Fatal(err)
		}
		dir := t.TempDir()
		err := fetchProgram(t.Context(), server.URL+"/release.tgz", server.URL+"/checksums.txt", dir, "traefik")
		if got, _ := os.ReadFile(filepath.Join(dir, "traefik")); string(got) != want {
			t.Errorf("with the checksums %q, unpacked %q and want %q: %v", checksums, got, want, err)
		}
	}
}
