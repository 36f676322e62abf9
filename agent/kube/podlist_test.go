package kube

import (
	"bytes"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"bowout/agent/model"
)

func TestAListOfPodsIsReadWholeOrNotAtAll(t *testing.T) {
	sent := &corev1.PodList{ListMeta: metav1.ListMeta{ResourceVersion: "7"}}
	var want []*model.Pod
	for _, name := range []string{"web", "db"} {
		pod := corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"app": name}}}
		sent.Items, want = append(sent.Items, pod), append(want, podOf(&pod))
	}
	codecs := newCodecs()
	for _, media := range []string{runtime.ContentTypeProtobuf, runtime.ContentTypeJSON} {
		info, _ := runtime.SerializerInfoForMediaType(codecs.SupportedMediaTypes(), media)
		data, err := runtime.Encode(codecs.EncoderForVersion(info.Serializer, corev1.SchemeGroupVersion), sent)
		if err != nil {
			t.Fatal(err)
		}
		for length := range len(data) + 1 {
			got, err := readPodList(bytes.NewReader(data[:length]))
			if diff := cmp.Diff(want, got.pods); (err == nil || length == len(data)) && (err != nil || diff != "" || got.version != "7") {
				t.Fatalf("%d of %d bytes of %s: %v, version %q\n%s", length, len(data), media, err, got.version, diff)
			}
		}
	}
}
