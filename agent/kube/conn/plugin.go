package conn

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"time"

	"golang.org/x/term"
	"k8s.io/apimachinery/pkg/util/yaml"
	clientauthv1 "k8s.io/client-go/pkg/apis/clientauthentication/v1"
	clientauthv1beta1 "k8s.io/client-go/pkg/apis/clientauthentication/v1beta1"
	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// plugin is a kubeconfig's exec credential plugin. client-go would run it with
// no time-out, under a lock that every request takes.
type plugin struct {
	Command    string
	Args, Env  []string
	APIVersion string
	// Attended is true in a command with a terminal. The plugin may then wait for a person, who can also interrupt it.
	Attended    bool
	Interactive bool
}

// grant is what a plugin delivered. A zero expiry is none.
type grant struct {
	token       string
	certificate *tls.Certificate
	expires     time.Time
}

func newPlugin(config *rest.Config, operator bool) (plugin, error) {
	provider := config.ExecProvider
	p := plugin{Command: provider.Command, Args: provider.Args, APIVersion: provider.APIVersion, Attended: operator && hasTerminal()}
	if p.APIVersion != clientauthv1.SchemeGroupVersion.String() && p.APIVersion != clientauthv1beta1.SchemeGroupVersion.String() {
		return p, fmt.Errorf("the credential plugin's apiVersion %q is not supported: use %s", p.APIVersion, clientauthv1.SchemeGroupVersion)
	}
	p.Interactive = operator && provider.InteractiveMode != clientcmdapi.NeverExecInteractiveMode && term.IsTerminal(int(os.Stdin.Fd()))
	if provider.InteractiveMode == clientcmdapi.AlwaysExecInteractiveMode && !p.Interactive {
		return p, errors.New("the credential plugin has interactiveMode Always, and there is no terminal for it")
	}
	p.Attended = p.Attended || p.Interactive

	// The two versions have the same fields.
	info := clientauthv1.ExecCredential{Spec: clientauthv1.ExecCredentialSpec{Interactive: p.Interactive}}
	info.APIVersion, info.Kind = p.APIVersion, "ExecCredential"
	if provider.ProvideClusterInfo {
		cluster, err := rest.ConfigToExecCluster(config)
		if err != nil {
			return p, err
		}
		info.Spec.Cluster = &clientauthv1.Cluster{}
		if err := clientauthv1.Convert_clientauthentication_Cluster_To_v1_Cluster(cluster, info.Spec.Cluster, nil); err != nil {
			return p, err
		}
	}
	encoded, err := json.Marshal(info)
	for _, variable := range provider.Env {
		p.Env = append(p.Env, variable.Name+"="+variable.Value)
	}
	p.Env = append(p.Env, "KUBERNETES_EXEC_INFO="+string(encoded))
	return p, err
}

func hasTerminal() bool {
	terminal, err := os.Open("/dev/tty")
	return err == nil && terminal.Close() == nil
}

// run ends the plugin, and all that it started, when ctx ends.
func (p plugin) run(ctx context.Context) (grant, error) {
	var output pluginOutput
	cmd := exec.CommandContext(ctx, p.Command, p.Args...) //nolint:gosec // the kubeconfig names the command
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), p.Env...), &output, os.Stderr
	cmd.WaitDelay = time.Second // a daemon that it starts may keep its output open
	if p.Interactive {
		cmd.Stdin = os.Stdin
	}
	// In a process group of its own, a plugin could not read the terminal.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: !p.Attended, Pdeathsig: syscall.SIGKILL}
	if !p.Attended {
		cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	}
	// The kernel sends Pdeathsig when the starting thread ends.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := cmd.Run(); err != nil && !errors.Is(err, exec.ErrWaitDelay) {
		return grant{}, err
	}
	return p.decode(output.text.Bytes())
}

// decode never passes on a parser's message, which can quote a credential.
func (p plugin) decode(output []byte) (g grant, err error) {
	var answer clientauthv1.ExecCredential
	if output, err = yaml.ToJSON(output); err != nil || json.Unmarshal(output, &answer) != nil || answer.Status == nil {
		return g, errors.New("its output is not an ExecCredential with a status")
	}
	if answer.APIVersion != "" && answer.APIVersion != p.APIVersion {
		return g, fmt.Errorf("it answered in %q, but the kubeconfig asks for %s", Clip(answer.APIVersion), p.APIVersion)
	}
	status := answer.Status
	g.token = status.Token
	if status.ExpirationTimestamp != nil {
		g.expires = status.ExpirationTimestamp.Time
	}
	if g.token == "" || status.ClientCertificateData != "" || status.ClientKeyData != "" {
		certificate, err := tls.X509KeyPair([]byte(status.ClientCertificateData), []byte(status.ClientKeyData))
		if err != nil {
			return grant{}, errors.New("its output holds neither a token alone nor a certificate with its key")
		}
		g.certificate = &certificate
	}
	return g, nil
}

// pluginOutput refuses more than any credential needs.
type pluginOutput struct{ text bytes.Buffer }

func (o *pluginOutput) Write(data []byte) (int, error) {
	const most = 1 << 20
	if o.text.Len()+len(data) > most {
		return 0, errors.New("its output is longer than 1 MiB")
	}
	return o.text.Write(data)
}
