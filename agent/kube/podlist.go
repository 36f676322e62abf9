package kube

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"bowout/agent/model"
)

// Pods lists the node's pods, consistently.
func (c *Client) Pods(ctx context.Context) ([]*model.Pod, error) {
	list, err := c.listPods(ctx, "")
	return list.pods, err
}

type podList struct {
	pods    []*model.Pod
	version string
	// newest is the highest version of any pod in the list.
	newest uint64
}

func (l *podList) add(pod *corev1.Pod) {
	l.pods, l.newest = append(l.pods, podOf(pod)), max(l.newest, versionNumber(pod.ResourceVersion))
}

// listPods reads the server's cache if notOlderThan is a version, and is consistent if it is empty.
func (c *Client) listPods(ctx context.Context, notOlderThan string) (list podList, err error) {
	name, err := c.nodeName(ctx)
	if err != nil {
		return list, err
	}
	request := podsOn(name)
	if notOlderThan != "" {
		request = request.With("resourceVersion", notOlderThan).With("resourceVersionMatch", string(metav1.ResourceVersionMatchNotOlderThan))
	}
	err = c.api.Stream(ctx, request, func(body io.Reader) (err error) {
		list, err = readPodList(body)
		return err
	})
	if err != nil {
		return podList{}, fmt.Errorf("list the pods on %s: %w", name, err)
	}
	return list, nil
}

// The parts of Kubernetes' protobuf encoding of a list.
const (
	protobufMagic = "k8s\x00"
	// objectField is in the envelope, and the other two in the list.
	objectField, metadataField, itemField = 2, 1, 2
)

// readPodList decodes one pod at a time. client-go would hold the whole answer
// and every pod in full, which is several times all else that the agent needs.
func readPodList(body io.Reader) (list podList, err error) {
	answer := bufio.NewReader(body)
	if magic, _ := answer.Peek(len(protobufMagic)); string(magic) != protobufMagic {
		// Some proxies speak only JSON.
		var whole corev1.PodList
		if err = json.NewDecoder(answer).Decode(&whole); err == nil && whole.Kind != "PodList" {
			err = errors.New("the answer is not a list of pods")
		}
		for i := range whole.Items {
			list.add(&whole.Items[i])
		}
		list.version = whole.ResourceVersion
		return list, err
	}
	_, _ = answer.Discard(len(protobufMagic)) // it has been peeked
	var found bool
	err = eachField(answer, func(number uint64, object io.Reader) error {
		if number != objectField {
			return nil
		}
		found = true
		return list.read(bufio.NewReader(object))
	})
	if err == nil && !found {
		err = io.ErrUnexpectedEOF
	}
	return list, err
}

func (l *podList) read(object *bufio.Reader) error {
	var data bytes.Buffer
	return eachField(object, func(number uint64, field io.Reader) error {
		data.Reset()
		_, err := data.ReadFrom(field)
		switch {
		case err != nil:
		case number == metadataField:
			var meta metav1.ListMeta
			err = meta.Unmarshal(data.Bytes())
			l.version = meta.ResourceVersion
		case number == itemField:
			var pod corev1.Pod
			err = pod.Unmarshal(data.Bytes())
			l.add(&pod)
		}
		return err
	})
}

// eachField walks a protobuf message whose fields are all strings or messages.
// One that is cut short is an error, since a pod that is missed would never be evicted.
func eachField(message *bufio.Reader, visit func(number uint64, field io.Reader) error) error {
	const lengthDelimited = 2
	for {
		tag, err := binary.ReadUvarint(message)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		size, err := binary.ReadUvarint(message)
		if err != nil {
			return fmt.Errorf("read the size of field %d: %w", tag>>3, err)
		}
		if tag&7 != lengthDelimited || size > math.MaxInt64 {
			return fmt.Errorf("field %d is not encoded as expected", tag>>3)
		}
		field := &io.LimitedReader{R: message, N: int64(size)}
		if err := visit(tag>>3, field); err != nil {
			return err
		}
		if _, err := io.CopyN(io.Discard, field, field.N); err != nil {
			return fmt.Errorf("read field %d: %w", tag>>3, err)
		}
	}
}

// podHistory is how far the node's pods have been followed. Its zero value has seen nothing.
type podHistory struct {
	// version is the last resource version seen.
	version uint64
	// cached is the last version that the server's cache of pods is sure to reach. A consistent
	// list has etcd's revision, which a quiet cache can lack for ever, and would wait 3 s for.
	cached uint64
	// count is the number of pods in a consistent list, until something is seen after it.
	count int
}

func (h *podHistory) sawCached(resourceVersion string) {
	version := versionNumber(resourceVersion)
	*h = podHistory{version: version, cached: version}
}

// allows reports whether a list from the cache is no older than what has been seen. One with
// a lower version is as good if it has the consistent list's newest pod, and as many pods.
func (h *podHistory) allows(list podList) bool {
	return versionNumber(list.version) >= h.version || list.newest == h.cached && len(list.pods) == h.count
}

// versionNumber reads a version that is not a number as 0, which keeps every list consistent, and is never taken for stale.
func versionNumber(resourceVersion string) uint64 {
	version, _ := strconv.ParseUint(resourceVersion, 10, 64)
	return version
}

// relistPods lists from the server's cache if it can, since before Kubernetes 1.31 a consistent
// list makes etcd read every pod in the cluster. The first list is consistent, and so is one
// for which the cache is too old, as after etcd has been restored from a backup.
func (c *Client) relistPods(ctx context.Context, history *podHistory) (podList, error) {
	if history.version != 0 {
		list, err := c.listPods(ctx, strconv.FormatUint(history.cached, 10))
		// "Too large resource version" is a time-out.
		versionRefused := apierrors.IsTimeout(err) || apierrors.IsResourceExpired(err) || apierrors.IsGone(err)
		if err == nil && history.allows(list) {
			history.sawCached(list.version)
			return list, nil
		}
		if err != nil && !versionRefused {
			return list, err
		}
	}
	list, err := c.listPods(ctx, "")
	if err == nil {
		*history = podHistory{version: versionNumber(list.version), cached: list.newest, count: len(list.pods)}
	}
	return list, err
}
