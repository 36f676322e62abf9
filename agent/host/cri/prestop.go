package cri

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/intstr"
)

// PreStop is a container's preStop hook. It is a sleep unless it has a Command or a Get.
type PreStop struct {
	Command []string
	Get     *HTTPGet
	Sleep   time.Duration
}

// HTTPGet is a hook's request.
type HTTPGet struct {
	// Host is empty for the pod's own address. Path may end in a query.
	Scheme, Host, Path string
	Port               int
	Header             http.Header
}

// HasPreStop reports whether the container has a preStop hook.
func (c Container) HasPreStop() bool { return c.preStop != "" }

// PreStop reads the hook. An error never quotes it, since it may hold a credential.
func (c Container) PreStop() (PreStop, error) {
	var handler struct {
		Exec    *struct{ Command []string }
		Sleep   *struct{ Seconds int64 }
		HTTPGet *struct {
			Scheme, Host, Path string
			Port               intstr.IntOrString
			HTTPHeaders        []struct{ Name, Value string }
		}
	}
	switch err := json.Unmarshal([]byte(c.preStop), &handler); {
	case err != nil:
		return PreStop{}, errors.New("the annotation " + preStopAnnotation + " is not a hook in JSON")
	case handler.Exec != nil && len(handler.Exec.Command) > 0:
		return PreStop{Command: handler.Exec.Command}, nil
	case handler.Sleep != nil:
		return PreStop{Sleep: seconds(handler.Sleep.Seconds)}, nil
	case handler.HTTPGet == nil:
		return PreStop{}, errors.New("the hook is none of exec, httpGet and sleep")
	}
	port, err := c.port(handler.HTTPGet.Port)
	if err != nil {
		return PreStop{}, err
	}
	get := &HTTPGet{Scheme: "http", Host: handler.HTTPGet.Host, Path: handler.HTTPGet.Path, Port: port, Header: http.Header{}}
	if strings.EqualFold(handler.HTTPGet.Scheme, "https") {
		get.Scheme = "https"
	}
	for _, header := range handler.HTTPGet.HTTPHeaders {
		get.Header.Add(header.Name, header.Value)
	}
	return PreStop{Get: get}, nil
}

func (c Container) port(port intstr.IntOrString) (int, error) {
	if number, err := strconv.Atoi(port.String()); err == nil {
		return number, nil
	}
	var ports []struct {
		Name          string
		ContainerPort int
	}
	_ = json.Unmarshal([]byte(c.ports), &ports) // A container with no ports has no annotation.
	for _, named := range ports {
		if named.Name == port.StrVal {
			return named.ContainerPort, nil
		}
	}
	return 0, fmt.Errorf("the container has no port named %q", port.StrVal)
}
