package fleetplan

import "bowout/agent/plan"

// label is a key and a value in a namespace. With no key it stands for the whole namespace.
type label struct{ namespace, key, value string }

// selectors files each object of a list, by its position, under one label that its selector
// demands. To try every selector on every pod would take minutes in a large namespace.
type selectors map[label][]int

func newSelectors[T any](objects []T, demands func(T) (namespace string, labels map[string]string)) selectors {
	demanded := map[label]int{}
	for _, object := range objects {
		namespace, labels := demands(object)
		for key, value := range labels {
			demanded[label{namespace, key, value}]++
		}
	}
	filed := selectors{}
	for i, object := range objects {
		namespace, labels := demands(object)
		rarest := label{namespace: namespace}
		for key, value := range labels {
			if l := (label{namespace, key, value}); rarest.key == "" || demanded[l] < demanded[rarest] {
				rarest = l
			}
		}
		filed[rarest] = append(filed[rarest], i)
	}
	return filed
}

// candidates are the positions of all objects that select a pod, and perhaps of some that do not.
func (s selectors) candidates(pod *plan.Pod) (found []int) {
	found = append(found, s[label{namespace: pod.Namespace}]...)
	for key, value := range pod.Labels {
		found = append(found, s[label{pod.Namespace, key, value}]...)
	}
	return found
}
