package main

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/scheme"

	"bowout/test/lab"
)

// roundTrip is added to each request, so that those made one after another show.
const roundTrip = 5 * time.Millisecond

type object interface {
	runtime.Object
	metav1.Object
}

// fakeAPI serves a cluster that is too large for the lab's API server. It encodes each page of a list
// only once, so the time is the client's. A Node can be patched, and a pod that is evicted is gone at once.
type fakeAPI struct {
	t lab.T
	// objects are by resource, and by resource/namespace. They never change.
	objects  map[string][]object
	named    map[string]object
	route    *regexp.Regexp
	requests atomic.Int64
	pages    sync.Map

	mu sync.Mutex
	// changes has those since the last undo. The resource version after each is its index plus two.
	changes []change
	latest  map[string]change
	changed chan struct{}
}

type change struct {
	Type     watch.EventType `json:"type"`
	Object   object          `json:"object"`
	resource string
}

func newFakeAPI(t lab.T) *fakeAPI {
	return &fakeAPI{
		t: t, objects: map[string][]object{}, named: map[string]object{}, latest: map[string]change{}, changed: make(chan struct{}),
		route: regexp.MustCompile(`^/(?:api|apis/[^/]+)/v1/(?:namespaces/([^/]+)/)?([^/]+)/?([^/]*)`),
	}
}

func key(resource, namespace, name string) string { return resource + "/" + namespace + "/" + name }

func (f *fakeAPI) add(resource string, o object) {
	kinds, _, err := scheme.Scheme.ObjectKinds(o)
	lab.Must(f.t, err)
	o.GetObjectKind().SetGroupVersionKind(kinds[0])
	o.SetResourceVersion("1")
	for _, list := range []string{resource, resource + "/" + o.GetNamespace()} {
		f.objects[list] = append(f.objects[list], o)
	}
	f.named[key(resource, o.GetNamespace(), o.GetName())] = o
}

// undo forgets every write.
func (f *fakeAPI) undo() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.changes, f.latest = nil, map[string]change{}
}

func (f *fakeAPI) record(kind watch.EventType, resource string, o object) {
	f.mu.Lock()
	defer f.mu.Unlock()
	o.SetResourceVersion(strconv.Itoa(len(f.changes) + 2))
	c := change{kind, o, resource}
	f.changes, f.latest[key(resource, o.GetNamespace(), o.GetName())] = append(f.changes, c), c
	close(f.changed)
	f.changed = make(chan struct{})
}

func (f *fakeAPI) get(key string) object {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch c := f.latest[key]; c.Type {
	case watch.Deleted:
		return nil
	case watch.Modified:
		return c.Object
	default:
		return f.named[key]
	}
}

func (f *fakeAPI) since(version int) ([]change, <-chan struct{}) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.changes[min(max(version-1, 0), len(f.changes)):], f.changed
}

func (f *fakeAPI) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	f.requests.Add(1)
	time.Sleep(roundTrip)
	parts := f.route.FindStringSubmatch(r.URL.Path)
	if parts == nil {
		http.NotFound(w, r)
		return
	}
	namespace, resource, name := parts[1], parts[2], parts[3]
	found := f.get(key(resource, namespace, name))
	// The client reads either encoding, whatever it asked for.
	w.Header().Set("Content-Type", runtime.ContentTypeJSON)
	var answer []byte
	var err error
	switch {
	case name == "" && r.Method == http.MethodPost:
		answer = []byte(`{"status":{"allowed":true,"userInfo":{"username":"admin"}}}`) // every review passes
	case r.URL.Query().Has("watch"):
		f.watch(w, r, resource, namespace)
	case name == "":
		answer, err = f.list(r, resource, namespace)
	case found == nil:
		http.NotFound(w, r)
	case r.Method == http.MethodPatch:
		answer, err = f.patchNode(r, found.(*corev1.Node))
	case r.Method == http.MethodPost:
		f.record(watch.Deleted, resource, found.(*corev1.Pod).DeepCopy())
	default:
		answer, err = encode(r, found)
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusUnprocessableEntity)
		return
	}
	if bytes.HasPrefix(answer, []byte("k8s")) {
		w.Header().Set("Content-Type", runtime.ContentTypeProtobuf)
	}
	_, _ = w.Write(answer)
}

func encode(r *http.Request, o runtime.Object) ([]byte, error) {
	if strings.HasPrefix(r.Header.Get("Accept"), runtime.ContentTypeProtobuf) {
		return runtime.Encode(protobuf.NewSerializer(nil, nil), o)
	}
	return json.Marshal(o)
}

// selects knows the fields that the commands select by.
func selects(selector fields.Selector, o object) bool {
	for _, term := range selector.Requirements() {
		value := o.GetName()
		switch o := o.(type) {
		case *corev1.Pod:
			value = o.Spec.NodeName
		case *corev1.Service:
			value = string(o.Spec.Type)
		case *corev1.Event:
			value = map[string]string{"source": o.Source.Component, "involvedObject.kind": o.InvolvedObject.Kind, "involvedObject.name": o.InvolvedObject.Name}[term.Field]
		}
		if value != term.Value {
			return false
		}
	}
	return true
}

func (f *fakeAPI) list(r *http.Request, resource, namespace string) ([]byte, error) {
	query := r.URL.Query()
	selector, err := fields.ParseSelector(query.Get("fieldSelector"))
	if err != nil {
		return nil, err
	}
	changes, _ := f.since(0)
	version := strconv.Itoa(len(changes) + 1)
	pageKey := [...]string{r.URL.Path, query.Encode(), r.Header.Get("Accept"), version}
	if page, ok := f.pages.Load(pageKey); ok {
		return page.([]byte), nil
	}
	all := f.objects[strings.TrimSuffix(resource+"/"+namespace, "/")]
	next, _ := strconv.Atoi(query.Get("continue"))
	limit, _ := strconv.Atoi(query.Get("limit"))
	var items []runtime.Object
	for ; next < len(all) && (limit == 0 || len(items) < limit); next++ {
		if o := all[next]; selects(selector, o) {
			if o = f.get(key(resource, o.GetNamespace(), o.GetName())); o != nil {
				items = append(items, o)
			}
		}
	}
	kind := f.objects[resource][0].GetObjectKind().GroupVersionKind()
	kind.Kind += "List"
	list, err := scheme.Scheme.New(kind)
	if err == nil {
		err = meta.SetList(list, items)
	}
	if err != nil {
		return nil, err
	}
	list.GetObjectKind().SetGroupVersionKind(kind)
	list.(metav1.ListInterface).SetResourceVersion(version)
	if next < len(all) {
		list.(metav1.ListInterface).SetContinue(strconv.Itoa(next))
	}
	page, err := encode(r, list)
	if err == nil && len(changes) == 0 {
		f.pages.Store(pageKey, page)
	}
	return page, err
}

func (f *fakeAPI) watch(w http.ResponseWriter, r *http.Request, resource, namespace string) {
	selector := fields.ParseSelectorOrDie(r.URL.Query().Get("fieldSelector"))
	version, _ := strconv.Atoi(r.URL.Query().Get("resourceVersion"))
	for version = max(version, 1); r.Context().Err() == nil; {
		changes, changed := f.since(version)
		for _, c := range changes {
			if c.resource == resource && slices.Contains([]string{"", c.Object.GetNamespace()}, namespace) && selects(selector, c.Object) {
				_ = json.NewEncoder(w).Encode(c) // the client may have gone
			}
		}
		version += len(changes)
		_ = http.NewResponseController(w).Flush()
		select {
		case <-changed:
		case <-r.Context().Done():
		}
	}
}

// patchNode leaves the status as it is. A patch of that subresource changes nothing.
func (f *fakeAPI) patchNode(r *http.Request, node *corev1.Node) ([]byte, error) {
	if strings.HasSuffix(r.URL.Path, "/status") {
		return encode(r, node)
	}
	body, _ := io.ReadAll(r.Body) // one that is cut short does not decode
	patch, err := jsonpatch.DecodePatch(body)
	if err != nil {
		return nil, err
	}
	text, _ := json.Marshal(corev1.Node{TypeMeta: node.TypeMeta, ObjectMeta: node.ObjectMeta, Spec: node.Spec}) // a Node always encodes
	if text, err = patch.Apply(text); err != nil {
		return nil, err
	}
	var patched corev1.Node
	if err := json.Unmarshal(text, &patched); err != nil {
		return nil, err
	}
	patched.Status = node.Status
	f.record(watch.Modified, "nodes", &patched)
	return encode(r, &patched)
}
