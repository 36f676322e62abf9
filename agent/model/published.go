package model

import (
	"encoding/json"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
	"strings"
)

const (
	// AgentKey is the annotation.
	AgentKey = "bowout.dev/agent"
	// StampedCondition is the condition whose message ends with the stamp.
	StampedCondition = "ShutdownProtected"

	// stampPrefix starts with the separator at which every release stops reading the window.
	stampPrefix = "; agent settings "
	stampLength = 8
	// bootPrefix comes before stampPrefix, which older commands look for at the very end.
	bootPrefix = "; boot "
	// maxPublishedValue leaves room for the drain's record: a Node's annotations share 256 KiB.
	maxPublishedValue = 16 << 10
)

// Agent is the annotation. It only gains fields.
type Agent struct {
	Version string `json:"version"`
	// Settings are by name, each as its flag takes it. A newer agent may have more.
	Settings map[string]string `json:"settings"`
	// TooLong has a stamp, in place of the value, for each setting that would not fit.
	TooLong map[string]string `json:"tooLong,omitempty"`
}

// Publish returns what a Node holds once the agent has published.
func Publish(agent Agent) Published {
	settings := map[string]string{}
	agent.TooLong = map[string]string{}
	for name, value := range agent.Settings {
		if len(value) > maxPublishedValue {
			agent.TooLong[name] = stampOf(value)
		} else {
			settings[name] = value
		}
	}
	agent.Settings = settings
	text, _ := json.Marshal(agent) // it holds only strings
	return Published{Text: string(text), Stamp: stampOf(string(text))}
}

func stampOf(text string) string {
	return fmt.Sprintf("%0*x", stampLength, crc32.ChecksumIEEE([]byte(text)))
}

// AgentOf returns what the Node's present agent has published. It reports false if
// there is no annotation, or it cannot be read, or another agent has run since.
// An agent that is stopped, or whose host is down, still counts.
func AgentOf(n *Node) (Agent, bool) {
	var agent Agent
	if n.Published.Stamp != stampOf(n.Published.Text) || json.Unmarshal([]byte(n.Published.Text), &agent) != nil {
		return Agent{}, false
	}
	return agent, true
}

// AddStamp ends a message of StampedCondition with a stamp, if there is one.
func AddStamp(message, stamp string) string {
	if stamp == "" {
		return message
	}
	return message + stampPrefix + stamp
}

// CutStamp undoes AddStamp.
func CutStamp(stamped string) (message, stamp string) { return cutLast(stamped, stampPrefix) }

// BootOf is the start of a boot ID, which is enough to tell one boot from the next. It is empty if the ID is too short.
func BootOf(bootID string) string {
	if len(bootID) < stampLength {
		return ""
	}
	return bootID[:stampLength]
}

// AddBoot ends a message of StampedCondition with the boot of which it speaks.
func AddBoot(message, bootID string) string {
	if BootOf(bootID) == "" {
		return message
	}
	return message + bootPrefix + BootOf(bootID)
}

// CutBoot undoes AddBoot.
func CutBoot(stamped string) (message, boot string) { return cutLast(stamped, bootPrefix) }

func cutLast(stamped, prefix string) (message, stamp string) {
	at := len(stamped) - len(prefix) - stampLength
	if at < 0 || !strings.HasPrefix(stamped[at:], prefix) {
		return stamped, ""
	}
	return stamped[:at], stamped[at+len(prefix):]
}

// Difference is a setting in which a node is not like the rest.
type Difference struct {
	Setting string `json:"setting"`
	Value   string `json:"value"`
	// Usual is the value that most nodes have. Of two that are as common, it is the first node's.
	Usual string `json:"usual"`
}

// Differences returns, by Node name, the settings in which a node differs from the
// rest, in order of their names. A setting is compared among the nodes that publish
// it, so that an upgrade which adds one is no difference.
func Differences(nodes []*Node) map[string][]Difference {
	type holder struct{ node, value string }
	holders := map[string][]holder{}
	for _, n := range nodes {
		agent, _ := AgentOf(n)
		for name, value := range agent.Settings {
			holders[name] = append(holders[name], holder{n.Name, value})
		}
		for name, stamp := range agent.TooLong {
			holders[name] = append(holders[name], holder{n.Name, "(too long to publish: " + stamp + ")"})
		}
	}
	differences := map[string][]Difference{}
	for _, name := range slices.Sorted(maps.Keys(holders)) {
		counts := map[string]int{}
		for _, h := range holders[name] {
			counts[h.value]++
		}
		usual := slices.MaxFunc(holders[name], func(a, b holder) int { return counts[a.value] - counts[b.value] }).value
		for _, h := range holders[name] {
			if h.value != usual {
				differences[h.node] = append(differences[h.node], Difference{Setting: name, Value: h.value, Usual: usual})
			}
		}
	}
	return differences
}
