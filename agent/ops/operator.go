package ops

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/user"

	"bowout/agent/kube"
)

// Operator says who runs the command, for colleagues to read. It has the login too, since a team often shares credentials.
func Operator(ctx context.Context, client *kube.Client) string {
	login := "someone"
	if current, err := user.Current(); err == nil {
		login = current.Username
	}
	host, _ := os.Hostname() // a name without it is still of use
	who := fmt.Sprintf("%.64s@%s", cmp.Or(os.Getenv("SUDO_USER"), login), host)
	if name := client.User(ctx); name != "" {
		who += fmt.Sprintf(" as %.128s", name)
	}
	return who
}
