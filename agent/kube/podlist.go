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

	corev1 "k8s.io/api/core/v1"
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
