# Generated from packaging/chart by make manifests. Edit the chart.
---
# Keeps new pods off a node that bowout has sealed, including DaemonSet pods
# that tolerate every taint. The seal is the label bowout.dev/sealed=<boot ID>.
# It counts only while the Node reports that boot ID, so it lapses at the next
# boot even if bowout never runs again.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: bowout-seal
spec:
  # A fault here must never stop the cluster from scheduling.
  failurePolicy: Ignore
  paramKind:
    apiVersion: v1
    kind: Node
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE]
        resources: [pods/binding, bindings]
  matchConditions:
    # A Binding carries the pod's name but none of its labels.
    - name: not-bowout-itself
      expression: >-
        !(request.namespace == 'kube-system' &&
        object.metadata.name.matches('^bowout-[a-z0-9]{5}$'))
  validations:
    - expression: >-
        object.target.name != params.metadata.name ||
        params.metadata.labels['bowout.dev/sealed'] != params.status.nodeInfo.bootID
      messageExpression: >-
        'node ' + params.metadata.name + ' is going down: bowout has sealed it until its next boot'
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: bowout-seal
spec:
  policyName: bowout-seal
  validationActions: [Deny]
  paramRef:
    parameterNotFoundAction: Allow
    selector:
      matchExpressions:
        - key: bowout.dev/sealed
          operator: Exists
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
