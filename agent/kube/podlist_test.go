package kube

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"bowout/agent/engine/pass"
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

func TestARelistComesFromTheCacheUnlessThatIsTooOld(t *testing.T) {
	const a, b = `{"metadata":{"uid":"a","resourceVersion":"5"}}`, `{"metadata":{"uid":"b","resourceVersion":"3"}}`
	for name, c := range map[string]struct {
		cache func(http.ResponseWriter)
		want  []string
	}{
		"newer":                   {func(w http.ResponseWriter) { sendPods(w, "12", a, b) }, []string{"", "5"}},
		"quiet":                   {func(w http.ResponseWriter) { sendPods(w, "6", a) }, []string{"", "5"}},
		"with a pod that is gone": {func(w http.ResponseWriter) { sendPods(w, "6", a, b) }, []string{"", "5", ""}},
		"restored": {func(w http.ResponseWriter) {
			w.WriteHeader(http.StatusGatewayTimeout)
			_, _ = io.WriteString(w, `{"kind":"Status","apiVersion":"v1","status":"Failure","code":504,"reason":"Timeout","message":"Too large resource version"}`)
		}, []string{"", "5", ""}},
	} {
		asked := make(chan string, 4)
		client := clientOf(t, func(w http.ResponseWriter, r *http.Request) {
			version := r.URL.Query().Get("resourceVersion")
			asked <- version
			if version != "" {
				c.cache(w)
				return
			}
			sendPods(w, "9", a)
		})
		var history podHistory
		for range 2 {
			if _, err := client.relistPods(t.Context(), &history); err != nil {
				t.Errorf("%s: %v", name, err)
			}
		}
		var got []string
		for len(asked) > 0 {
			got = append(got, <-asked)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: asked for the versions %q, want %q", name, got, c.want)
		}
	}
}

func TestADeletedPodsExitIsReportedBeforeItIsGone(t *testing.T) {
	client := clientOf(t, func(w http.ResponseWriter, r *http.Request) {
		switch pods, watch := strings.HasSuffix(r.URL.Path, "pods"), r.URL.Query().Has("watch"); {
		case pods && watch:
			_, _ = io.WriteString(w, `{"type":"DELETED","object":{"kind":"Pod","apiVersion":"v1","metadata":{"uid":"a"},`+
				`"status":{"containerStatuses":[{"state":{"terminated":{"exitCode":137}}}]}}}`)
		case watch:
			<-r.Context().Done()
		case pods:
			sendPods(w, "1")
		default:
			_, _ = io.WriteString(w, `{"kind":"NodeList","apiVersion":"v1"}`)
		}
	})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var got []string
	client.Follow(ctx, func(event pass.Event) {
		switch event.(type) {
		case pass.PodSeen:
			got = append(got, "seen")
		case pass.PodGone, pass.ClusterLost:
			got = append(got, fmt.Sprintf("%T", event))
			cancel()
		}
	})
	if want := []string{"seen", "pass.PodGone"}; !slices.Equal(got, want) {
		t.Errorf("got the events %q, want %q", got, want)
	}
}
