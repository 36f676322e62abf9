// Package fleetsim runs a fleet of engines against a model of the API server and the
// hosts, to show that reboots and conditions never take out more nodes than allowed, and that they finish.
package fleetsim
