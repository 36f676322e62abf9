# Generated from packaging/chart by make manifests. Edit the chart.
---
# It has no rights, and the pod gets no token. The agent uses the kubelet's credentials.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: bowout-launcher
  namespace: "kube-system"
automountServiceAccountToken: false
---
# Lets agents on the kubelet's credentials name the budget that blocks a pod,
# and retry the moment that it opens.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: bowout-budgets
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
  name: bowout-fleet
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
  name: bowout-budgets
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: bowout-budgets
subjects:
  - apiGroup: rbac.authorization.k8s.io
    kind: Group
    name: system:nodes
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: bowout-fleet
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: bowout-fleet
subjects:
  - apiGroup: rbac.authorization.k8s.io
    kind: Group
    name: system:nodes
---
# Lets an agent whose pod has gone tell an upgrade from the chart's removal.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: bowout-launcher
  namespace: "kube-system"
rules:
  - apiGroups: [apps]
    resources: [daemonsets]
    resourceNames: ["bowout"]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: bowout-launcher
  namespace: "kube-system"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: bowout-launcher
subjects:
  - apiGroup: rbac.authorization.k8s.io
    kind: Group
    name: system:nodes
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
      serviceAccountName: bowout-launcher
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
          # It has the host's systemd run the agent, and relays its log.
          args: [launch]
          env:
            - name: BOWOUT_CHART
              value: kube-system/bowout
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
          # Until this passes, an older agent would answer the other two. Its failure says why, and a restart would not help.
          startupProbe:
            exec:
              command: [bowout, launch, --started]
            periodSeconds: 3
            timeoutSeconds: 30
            failureThreshold: 100000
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
            - {name: stage, mountPath: /stage}
      volumes:
        # The directory, because a bus that restarts makes a new socket.
        - name: bus
          hostPath: {path: /run/dbus, type: Directory}
        # The host reads the agent's files from here, through /proc.
        - name: stage
          emptyDir: {medium: Memory}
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
