// Package cri speaks to the container runtime, and reads what the kubelet wrote on its
// sandboxes and containers. It is the only importer of gRPC. It can stop or remove a container, and
// run a command in one. It cannot stop a sandbox, which would kill the pod and cut its network.
package cri

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"
)

// The failures that a caller acts on.
var (
	ErrNoAnswer    = errors.New("no answer in time")
	ErrUnavailable = errors.New("the connection failed")
	ErrNotFound    = errors.New("the runtime does not know it")
)

// maxAnswer is the kubelet's own limit.
const maxAnswer = 16 << 20

// Client is a connection to one runtime. Each call lasts until its context ends.
type Client struct {
	socket  string
	conn    *grpc.ClientConn
	runtime runtimeapi.RuntimeServiceClient
}

// NewClient connects at the first call, and again whenever it has to.
func NewClient(socket string) (*Client, error) {
	conn, err := grpc.NewClient("passthrough:///localhost",
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", socket)
		}),
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		// A runtime that restarts in mid-shutdown is needed again at once.
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: 100 * time.Millisecond, Multiplier: 1, MaxDelay: 100 * time.Millisecond},
			MinConnectTimeout: 20 * time.Second,
		}),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxAnswer)))
	if err != nil {
		return nil, fmt.Errorf("make a client for %s: %w", socket, err)
	}
	return &Client{socket, conn, runtimeapi.NewRuntimeServiceClient(conn)}, nil
}

// Socket is the path that the client dials.
func (c *Client) Socket() string { return c.socket }

// Close ends the calls in flight.
func (c *Client) Close() { _ = c.conn.Close() }

// Version returns the runtime's name and version.
func (c *Client) Version(ctx context.Context) (string, error) {
	answer, err := c.runtime.Version(ctx, &runtimeapi.VersionRequest{})
	return answer.GetRuntimeName() + " " + answer.GetRuntimeVersion(), failure("ask for the version", err)
}

// Stop sends a container its stop signal, and SIGKILL after the grace, which is
// rounded up to seconds. It returns when the container has exited.
func (c *Client) Stop(ctx context.Context, id string, grace time.Duration) error {
	_, err := c.runtime.StopContainer(ctx, &runtimeapi.StopContainerRequest{ContainerId: id, Timeout: wholeSeconds(grace)})
	return failure("stop the container", err)
}

// Remove makes the runtime forget a container that has exited. Its log stays.
func (c *Client) Remove(ctx context.Context, id string) error {
	_, err := c.runtime.RemoveContainer(ctx, &runtimeapi.RemoveContainerRequest{ContainerId: id})
	return failure("remove the container", err)
}

// Exec runs a command in a container, and returns its exit code. Its output may hold secrets, and is dropped.
func (c *Client) Exec(ctx context.Context, id string, command []string, limit time.Duration) (int, error) {
	answer, err := c.runtime.ExecSync(ctx, &runtimeapi.ExecSyncRequest{ContainerId: id, Cmd: command, Timeout: wholeSeconds(limit)})
	return int(answer.GetExitCode()), failure("run the command", err)
}

// wholeSeconds is never 0, which means "kill at once" to one call and "no limit" to another.
func wholeSeconds(d time.Duration) int64 { return max(int64(math.Ceil(d.Seconds())), 1) }

func failure(action string, err error) error {
	if err == nil {
		return nil
	}
	refusal := status.Convert(err)
	switch refusal.Code() {
	case codes.DeadlineExceeded:
		return fmt.Errorf("%s: %w", action, ErrNoAnswer)
	case codes.Unavailable:
		return fmt.Errorf("%s: %w: %s", action, ErrUnavailable, refusal.Message())
	case codes.NotFound:
		return fmt.Errorf("%s: %w: %s", action, ErrNotFound, refusal.Message())
	case codes.Unimplemented:
		return fmt.Errorf("%s: the socket does not serve version 1 of the CRI", action)
	default:
		return fmt.Errorf("%s: %s", action, refusal.Message())
	}
}
