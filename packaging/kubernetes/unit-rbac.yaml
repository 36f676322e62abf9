# Generated from packaging/chart by make manifests. Edit the chart.
---
# Lets agents on the kubelet's credentials name the budget that blocks a pod,
# and retry the moment that it opens.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: bowout-unit-budgets
rules:
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch]
---
# Lets the same agents take turns to reboot, or to drain for a condition. Each
# writes its claim on its own Node, as a kubelet always may, and reads the others'.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: bowout-unit-fleet
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, watch]
  # For a handover: whether a replacement is ready.
  - apiGroups: [""]
    resources: [endpoints]
    verbs: [get, list, watch]
  # For a turn: whether a Service has recovered, or was scaled down meanwhile.
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list]
  - apiGroups: [apps]
    resources: [deployments/scale, replicasets/scale, statefulsets/scale]
    verbs: [get]
  # For bowout check.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
    resourceNames: [bowout-seal]
    verbs: [get]
---
# No role lets a kubelet taint its Node: NodeRestriction forbids that. The rest
# is for agents with credentials of their own, as the user bowout:NODE
# in the group bowout:agents.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: bowout-unit
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, watch, patch]
  - apiGroups: [""]
    resources: [nodes/status]
    verbs: [patch]
  # A delete is for a budget that is still closed at the last safe moment.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch, delete]
  # To set the DisruptionTarget condition before a delete, as an eviction would.
  - apiGroups: [""]
    resources: [pods/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [pods/eviction, events]
    verbs: [create]
  # To learn which volumes must be unmounted before the CSI plugin may stop.
  - apiGroups: [""]
    resources: [persistentvolumeclaims, persistentvolumes]
    verbs: [get]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch]
  # For a handover, and for the advice of bowout check: which pods serve
  # requests, and whether a replacement is ready.
  - apiGroups: [""]
    resources: [services]
    verbs: [list]
  - apiGroups: [""]
    resources: [endpoints]
    verbs: [get]
  # To see the strategy Recreate, under which no replacement starts early.
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [get]
  # To explain a per-node pod that has not come back.
  - apiGroups: [apps.kruise.io]
    resources: [broadcastjobs]
    verbs: [list]
  # For a turn: whether a Service has recovered, or was scaled down meanwhile.
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list]
  - apiGroups: [apps]
    resources: [deployments/scale, replicasets/scale, statefulsets/scale]
    verbs: [get]
  # For bowout check.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
    resourceNames: [bowout-seal]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: bowout-unit-budgets
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: bowout-unit-budgets
subjects:
  - apiGroup: rbac.authorization.k8s.io
    kind: Group
    name: system:nodes
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: bowout-unit-fleet
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: bowout-unit-fleet
subjects:
  - apiGroup: rbac.authorization.k8s.io
    kind: Group
    name: system:nodes
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: bowout-unit
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: bowout-unit
subjects:
  - apiGroup: rbac.authorization.k8s.io
    kind: Group
    name: bowout:agents
---
# RBAC cannot say "its own node", so this policy does. It cannot confine reads,
# which skip admission, or evictions, which name no node.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: bowout-unit-confine
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [UPDATE]
        resources: [nodes, nodes/status, pods/status]
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [DELETE]
        resources: [pods]
  matchConditions:
    - name: an-agent
      expression: "'bowout:agents' in request.userInfo.?groups.orValue([])"
  variables:
    - name: node
      expression: "request.userInfo.username.startsWith('bowout:') ? request.userInfo.username.substring(7) : ''"
    - name: kind
      expression: request.resource.resource
    - name: ours
      expression: "['bowout.dev/sealed', 'bowout.dev/turn', 'bowout.dev/queue', 'node.kubernetes.io/exclude-from-external-load-balancers']"
    - name: labels
      expression: object.metadata.?labels.orValue({})
    - name: oldLabels
      expression: oldObject.metadata.?labels.orValue({})
    - name: status
      expression: dyn(object).status
    - name: oldStatus
      expression: dyn(oldObject).status
  validations:
    - expression: variables.node != ''
      message: these credentials of bowout's name no node
      reason: Forbidden
    - expression: variables.kind != 'nodes' || object.metadata.name == variables.node
      message: bowout may change only its own Node
      reason: Forbidden
    # Labels and taints decide which pods, and so which Secrets, come to a node.
    - expression: >-
        variables.kind != 'nodes' ||
        variables.labels.all(k, k in variables.ours || k in variables.oldLabels) &&
        variables.oldLabels.all(k, k in variables.ours ||
        k in variables.labels && variables.labels[k] == variables.oldLabels[k])
      message: bowout may change only its own labels
      reason: Forbidden
    - expression: >-
        variables.kind != 'nodes' ||
        dyn(object).spec.?taints.orValue([]).filter(t, t.key != 'bowout.dev/draining') ==
        dyn(oldObject).spec.?taints.orValue([]).filter(t, t.key != 'bowout.dev/draining')
      message: bowout may change only its own taint
      reason: Forbidden
    - expression: variables.kind != 'pods' || dyn(oldObject).spec.?nodeName.orValue('') == variables.node
      message: bowout may delete or mark only the pods of its own node
      reason: Forbidden
    # A pod's labels, addresses and readiness decide what traffic it gets, and a write to its status can change them all.
    # In a stopped kubelet's place the agent may only take a pod out of service, as a delete would.
    - expression: >-
        variables.kind != 'pods' || request.operation != 'UPDATE' ||
        variables.labels == variables.oldLabels &&
        object.metadata.?annotations.orValue({}) == oldObject.metadata.?annotations.orValue({}) &&
        object.metadata.?finalizers.orValue([]) == oldObject.metadata.?finalizers.orValue([]) &&
        variables.status.all(k, k == 'conditions' || k in variables.oldStatus) &&
        variables.oldStatus.all(k, k == 'conditions' ||
        k in variables.status && (variables.status[k] == variables.oldStatus[k] || k == 'phase' && variables.status[k] == 'Failed')) &&
        variables.status.?conditions.orValue([]).filter(c, !(c.type in ['DisruptionTarget', 'Ready'])) ==
        variables.oldStatus.?conditions.orValue([]).filter(c, !(c.type in ['DisruptionTarget', 'Ready'])) &&
        variables.status.?conditions.orValue([]).all(c, c.type != 'Ready' || c.status == 'False' ||
        c in variables.oldStatus.?conditions.orValue([]))
      message: bowout may only mark a pod as a DisruptionTarget, as not Ready or as Failed
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: bowout-unit-confine
spec:
  policyName: bowout-unit-confine
  validationActions: [Deny]
