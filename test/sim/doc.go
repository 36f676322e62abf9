// Package sim runs the agent's real event loop, state machine and planner in
// virtual time, against a model of the cluster, the host and the cloud. A seed
// draws the pods, budgets, causes, crashes and faults, and the model checks the
// promises from what it is asked to do, never from the agent's own account.
package sim
