package kube

import (
	"os"
	"path/filepath"
	"testing"

	"bowout/agent/problem"
)

func TestAContextIsNeverTakenForThePodsOwnCluster(t *testing.T) {
	root := t.TempDir()
	dir := filepath.Join(root, serviceAccountDir)
	if os.MkdirAll(dir, 0o700) != nil || os.WriteFile(filepath.Join(dir, "token"), []byte("x"), 0o600) != nil {
		t.Fatal("cannot write the token")
	}
	if _, err := findCredentials(Options{Root: root, Server: "https://127.0.0.1:1", Context: "prod"}); CodeOf(err) != problem.KubeconfigMissing {
		t.Errorf("the error is %v", err)
	}
}
