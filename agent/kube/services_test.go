package kube

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
)

func TestWhichPreStopHooksAreASleep(t *testing.T) {
	exec := func(command ...string) corev1.Container {
		return corev1.Container{Lifecycle: &corev1.Lifecycle{PreStop: &corev1.LifecycleHandler{Exec: &corev1.ExecAction{Command: command}}}}
	}
	action := corev1.Container{Lifecycle: &corev1.Lifecycle{PreStop: &corev1.LifecycleHandler{Sleep: &corev1.SleepAction{Seconds: 5}}}}
	for name, c := range map[string]struct {
		containers []corev1.Container
		want       time.Duration
	}{
		"the action":             {[]corev1.Container{action}, 5 * time.Second},
		"the command":            {[]corev1.Container{exec("/bin/sleep", "7")}, 7 * time.Second},
		"through a shell":        {[]corev1.Container{exec("sh", "-c", "sleep 5s"), action}, 5 * time.Second},
		"and then more":          {[]corev1.Container{exec("sh", "-c", "sleep 5; nginx -s quit")}, 0},
		"another command":        {[]corev1.Container{exec("kill", "1")}, 0},
		"in only one container":  {[]corev1.Container{{}, action}, 0},
		"of different lengths":   {[]corev1.Container{action, exec("sleep", "9")}, 0},
		"with no usable command": {[]corev1.Container{exec()}, 0},
	} {
		if got := podOf(&corev1.Pod{Spec: corev1.PodSpec{Containers: c.containers}}).PreStopSleep; got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestABalancerIsFoundOnAServerThatCannotSelectByType(t *testing.T) {
	client := clientOf(t, func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(r.URL.RawQuery, "spec.type") {
			w.WriteHeader(http.StatusBadRequest)
			_, _ = io.WriteString(w, `{"kind":"Status","apiVersion":"v1","status":"Failure","reason":"BadRequest","code":400}`)
			return
		}
		_, _ = io.WriteString(w, `{"kind":"ServiceList","apiVersion":"v1","items":[{"spec":{"type":"ClusterIP"}},{"spec":{"type":"LoadBalancer"}}]}`)
	})
	if found, err := client.HasBalancer(t.Context()); !found || err != nil {
		t.Errorf("got %t and %v", found, err)
	}
}
