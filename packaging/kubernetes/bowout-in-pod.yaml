# Generated from packaging/chart by make manifests. Edit the chart.
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: bowout
  namespace: "kube-system"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: bowout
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
  name: bowout
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: bowout
subjects:
  - kind: ServiceAccount
    name: bowout
    namespace: "kube-system"
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: bowout
  namespace: "kube-system"
  labels:
    app.kubernetes.io/name: bowout
    app.kubernetes.io/instance: "bowout"
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: bowout
      app.kubernetes.io/instance: "bowout"
  updateStrategy:
    rollingUpdate:
      maxUnavailable: 10%
  template:
    metadata:
      labels:
        app.kubernetes.io/name: bowout
        app.kubernetes.io/instance: "bowout"
    spec:
      serviceAccountName: bowout
      priorityClassName: system-node-critical
      hostPID: true
      # The agent outlives the CNI, kube-proxy and cluster DNS, and starts before them.
      hostNetwork: true
      dnsPolicy: Default
      enableServiceLinks: false
      # The pod exits at once, unless it has the agent and that is holding a shutdown.
      terminationGracePeriodSeconds: 900
      tolerations:
        - operator: Exists
      nodeSelector:
        kubernetes.io/os: linux
      containers:
        - name: bowout
          image: "localhost/bowout:latest"
          imagePullPolicy: IfNotPresent
          args: [run]
          env:
            - name: BOWOUT_NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
            - name: BOWOUT_METRICS_ADDRESS
              value: 127.0.0.1:9751
          securityContext:
            # logind and systemd go by the caller's user, and ask for no capability.
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
            seccompProfile:
              type: RuntimeDefault
            # The runtimes' default AppArmor and SELinux rules bar the system bus.
            appArmorProfile:
              type: Unconfined
            seLinuxOptions:
              type: spc_t
          readinessProbe:
            httpGet:
              host: 127.0.0.1
              port: 9751
              path: /readyz
            periodSeconds: 10
            timeoutSeconds: 5
          # Slow to fail, because an agent in the pod gives up the lock at a restart.
          livenessProbe:
            httpGet:
              host: 127.0.0.1
              port: 9751
              path: /healthz
            periodSeconds: 30
            timeoutSeconds: 10
            failureThreshold: 5
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            requests:
              cpu: 10m
              memory: 32Mi
          volumeMounts:
            - {name: bus, mountPath: /run/dbus, readOnly: true}
            - {name: logind, mountPath: /run/systemd/logind.conf.d}
            - {name: etc-systemd, mountPath: /etc/systemd, readOnly: true}
            - {name: lib-systemd, mountPath: /usr/lib/systemd, readOnly: true}
            - {name: run, mountPath: /run/bowout}
            - {name: state, mountPath: /var/lib/bowout}
            - {name: kubelet-kubeconfig, mountPath: /etc/kubernetes/kubelet.conf, readOnly: true}
      volumes:
        # The directory, because a bus that restarts makes a new socket.
        - name: bus
          hostPath: {path: /run/dbus, type: Directory}
        - name: logind
          hostPath: {path: /run/systemd/logind.conf.d, type: DirectoryOrCreate}
        # To keep logind's limit no lower than any other file asks for.
        - name: etc-systemd
          hostPath: {path: /etc/systemd, type: Directory}
        - name: lib-systemd
          hostPath: {path: /usr/lib/systemd, type: Directory}
        - name: run
          hostPath: {path: /run/bowout, type: DirectoryOrCreate}
        - name: state
          hostPath: {path: /var/lib/bowout, type: DirectoryOrCreate}
        # For the API server's address. The kubelet's key is in another file.
        - name: kubelet-kubeconfig
          hostPath: {path: "/etc/kubernetes/kubelet.conf", type: File}
---
# RBAC cannot say "its own node", so this policy does. It cannot confine reads,
# which skip admission, or evictions, which name no node.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: bowout-confine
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
      expression: request.userInfo.username == 'system:serviceaccount:kube-system:bowout'
  variables:
    - name: node
      expression: request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([''])[0]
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
  name: bowout-confine
spec:
  policyName: bowout-confine
  validationActions: [Deny]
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
