package model

import "maps"

// AutoscalerKeys are the annotations that, as "true", keep an autoscaler from deleting a Node.
func AutoscalerKeys() [2]string {
	return [2]string{DoNotDisruptKey, "cluster-autoscaler.kubernetes.io/scale-down-disabled"}
}

// KeepAutoscalersOff sets those annotations once, and adds what they were to replaced.
func (m TurnMarks) KeepAutoscalersOff(replaced map[string]string) (TurnMarks, map[string]string) {
	all := map[string]string{}
	maps.Copy(all, replaced)
	for i, key := range AutoscalerKeys() {
		if _, done := all[key]; !done && m.Autoscalers[i] != "true" {
			all[key], m.Autoscalers[i] = m.Autoscalers[i], "true"
		}
	}
	return m, all
}

// LetAutoscalersBack gives each annotation that a turn set its old value, unless someone has changed it since.
func (m TurnMarks) LetAutoscalersBack() TurnMarks {
	replaced := ParseRebootState(m.State).Replaced
	for i, key := range AutoscalerKeys() {
		if old, set := replaced[key]; set && m.Autoscalers[i] == "true" {
			m.Autoscalers[i] = old
		}
	}
	return m
}
