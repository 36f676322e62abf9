package chart

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"bowout/packaging"
	"bowout/systemd"
)

// The paths in the pod, as the chart mounts them.
const (
	// stageDir is where the host finds the agent's files.
	stageDir    = "/stage"
	outcomeFile = stageDir + "/outcome"
	podHooks    = "/hooks"
	podToken    = "/var/run/secrets/kubernetes.io/serviceaccount/token"
)

// Environment picks the agent's variables from the pod's: bowout's own, and those named.
func Environment(environ, names []string) (picked []string) {
	values := map[string]string{
		// The chart's values are all the settings, whatever a package has left on the host.
		"BOWOUT_CONFIG": os.DevNull,
	}
	for _, variable := range environ {
		if name, value, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "BOWOUT_") || slices.Contains(names, name) {
			values[name] = value
		}
	}
	// The pod's log gets only the text of each line, so that must have the time and the level.
	if format := values["BOWOUT_LOG_FORMAT"]; format != "json" {
		values["BOWOUT_LOG_FORMAT"] = "text"
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		picked = append(picked, name+"="+values[name])
	}
	return picked
}

// environmentFile is read alike by systemd and by a shell. It leaves out a name that neither would take.
func environmentFile(environment []string) []byte {
	quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "$", `\$`, "`", "\\`")
	var file []byte
	for _, variable := range environment {
		if name, value, _ := strings.Cut(variable, "="); regexp.MustCompile(`^[A-Za-z_]\w*$`).MatchString(name) {
			file = fmt.Appendf(file, "%s=\"%s\"\n", name, quote.Replace(value))
		}
	}
	return file
}

// hostFiles are what the agent must be restarted for, by their names in stageDir.
func hostFiles(environment []string) (map[string][]byte, error) {
	files := map[string][]byte{
		"environment": environmentFile(environment),
		"wants.conf":  []byte("[Unit]\nWants=" + systemd.AgentUnit + "\n"),
	}
	err := fs.WalkDir(packaging.Files, ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[entry.Name()], err = packaging.Files.ReadFile(path)
		}
		return err
	})
	files[systemd.AgentUnit] = bytes.Replace(files[systemd.AgentUnit], []byte("\nExecStart=/usr/bin/"),
		[]byte("\nEnvironmentFile="+hostDir+"/environment\nExecStart="+hostDir+"/"), 1)
	return files, err
}

// stage fills stageDir. The stamp differs between two pods if the second needs a restart of the agent.
func stage(environment []string) (stamp string, err error) {
	files, err := hostFiles(environment)
	if err != nil {
		return "", err
	}
	sum := sha256.New()
	for _, name := range slices.Sorted(maps.Keys(files)) {
		sum.Write(files[name])
		err = errors.Join(err, os.WriteFile(filepath.Join(stageDir, name), files[name], 0o600))
	}
	_, tokenErr := stageToken()
	if err := errors.Join(err, tokenErr, stageHooks(), os.RemoveAll(outcomeFile)); err != nil {
		return "", err
	}
	// An agent that has lost one pod's token has gone on with the kubelet's credentials, so a new token counts.
	for _, path := range []string{"/proc/self/exe", podToken} {
		file, err := os.Open(path)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return "", err
		}
		_, err = io.Copy(sum, file)
		if err := errors.Join(err, file.Close()); err != nil {
			return "", err
		}
	}
	return fmt.Sprintf("%x", sum.Sum(nil)), nil
}

// stageToken copies the pod's token, if it has one that stageDir lacks.
func stageToken() (renewed bool, err error) {
	token, err := os.ReadFile(podToken)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	path := filepath.Join(stageDir, "token")
	if staged, _ := os.ReadFile(path); err != nil || bytes.Equal(staged, token) {
		return false, err
	}
	return true, os.WriteFile(path, token, 0o600)
}

// stageHooks copies the hooks once, so that they change with the pod and not before it.
func stageHooks() error {
	dir := filepath.Join(stageDir, "hooks")
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	paths, _ := filepath.Glob(podHooks + "/[^.]*") // The pattern is valid.
	for _, path := range paths {
		script, err := os.ReadFile(path)
		if err == nil {
			err = os.WriteFile(filepath.Join(dir, filepath.Base(path)), script, 0o600)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
