package lab

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// WitnessPort is where an [App] answers HTTP with the name of its pod.
const WitnessPort = 8080

// Role is what the witness in a real pod does, besides reporting its start, SIGTERM and exit.
type Role string

// The roles.
const (
	// App serves HTTP, and prints a last line before it exits. It is the default.
	App Role = "app"
	// Server takes a [Flow]. On SIGTERM it accepts no more, finishes the requests that it has, and exits.
	Server Role = "server"
	// Idle does nothing more, and needs no port.
	Idle Role = "idle"
	// Shipper reports each line that the node's other witnesses print.
	Shipper Role = "shipper"
	// Network is a CNI agent: it installs the node's CNI configuration, and takes it away when it stops.
	Network Role = "network"
	// Webhook is an App that also admits whatever it is asked about. See [RealScene.DeployWebhook].
	Webhook Role = "webhook"
)

// ExecHook is a preStop hook that runs a command in an [App], which reports the hook's start and end.
func ExecHook(takes time.Duration) *corev1.LifecycleHandler {
	return &corev1.LifecycleHandler{Exec: &corev1.ExecAction{Command: []string{"/witness", "-role", "hook", "-linger", takes.String()}}}
}

// HTTPHook is a preStop hook that calls an [App], which reports the hook's start and end.
func HTTPHook(takes time.Duration) *corev1.LifecycleHandler {
	return &corev1.LifecycleHandler{HTTPGet: &corev1.HTTPGetAction{Path: "/prestop/" + takes.String(), Port: intstr.FromInt32(WitnessPort)}}
}

// SleepHook is a preStop hook that only waits. It shows as a late SIGTERM.
func SleepHook(takes time.Duration) *corev1.LifecycleHandler {
	return &corev1.LifecycleHandler{Sleep: &corev1.SleepAction{Seconds: int64(takes.Seconds())}}
}

// runWitness makes a workload's pods run the witness.
func (s *Scene) runWitness(w Workload, spec *corev1.PodSpec) {
	role := w.Role
	if role == "" {
		role = App
	}
	// A shipper finds logs by the container's name.
	main := s.witnessContainer("witness", w.Name, role, w.Stop)
	main.Args = append(main.Args, "-warm-up", w.Start.String())
	main.VolumeMounts = spec.Containers[0].VolumeMounts
	if w.PreStop != nil {
		main.Lifecycle = &corev1.Lifecycle{PreStop: w.PreStop}
	}
	if role == App || role == Server || role == Webhook {
		main.ReadinessProbe = readinessProbe("/", WitnessPort)
	}
	if w.Unready {
		spec.ReadinessGates = []corev1.PodReadinessGate{{ConditionType: "lab/never"}}
	}
	spec.Containers = []corev1.Container{main}
	for _, name := range w.Sidecars {
		sidecar := s.witnessContainer(name, name, Idle, 0)
		sidecar.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
		spec.InitContainers = append(spec.InitContainers, sidecar)
	}
	switch role {
	case Shipper:
		mountHostPath(spec, "/var/log/pods")
	case Network:
		mountHostPath(spec, "/etc/cni/net.d")
		spec.HostNetwork, spec.PriorityClassName = true, "system-node-critical"
		spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
	default:
	}
}

func (s *Scene) witnessContainer(name, app string, role Role, stop time.Duration) corev1.Container {
	if stop == Never {
		stop = 24 * time.Hour
	}
	field := func(name, path string) corev1.EnvVar {
		return corev1.EnvVar{Name: name, ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: path}}}
	}
	return corev1.Container{
		Name: name, Image: witnessImage, ImagePullPolicy: corev1.PullNever,
		Env: []corev1.EnvVar{field("POD", "metadata.name"), field("NODE", "spec.nodeName")},
		Args: []string{
			"-role", string(role), "-app", app, "-pod", "$(POD)", "-node", "$(NODE)",
			"-linger", stop.String(), "-collector", s.witnesses.URL,
		},
	}
}

func readinessProbe(path string, port int32) *corev1.Probe {
	// Only a pod that has really stopped may turn unready, not one that a busy machine keeps waiting.
	return &corev1.Probe{
		ProbeHandler:  corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: path, Port: intstr.FromInt32(port)}},
		PeriodSeconds: 1, TimeoutSeconds: 10,
	}
}

// mountHostPath gives the main container a directory of the host, at the same path.
func mountHostPath(spec *corev1.PodSpec, path string) {
	name := fmt.Sprintf("host-%d", len(spec.Volumes))
	spec.Volumes = append(spec.Volumes, corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{
		HostPath: &corev1.HostPathVolumeSource{Path: path, Type: new(corev1.HostPathDirectoryOrCreate)},
	}})
	spec.Containers[0].VolumeMounts = append(spec.Containers[0].VolumeMounts, corev1.VolumeMount{Name: name, MountPath: path})
}
