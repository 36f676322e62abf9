# A Go template. Each program has its own defaults, and no pod has a preStop hook.
{{define "pod"}}
      nodeSelector: {{.Selector}}
      enableServiceLinks: false
      dnsPolicy: Default
      volumes:
      - {name: usr, hostPath: {path: /opt/software/usr}}
      - {name: bin, hostPath: {path: /opt/software/bin}}
      - {name: config, configMap: {name: config}}
{{- end}}

{{define "container"}}
        imagePullPolicy: Never
        command: [sh, -ec]
        env:
        - {name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
        # The lab's Service "kubernetes" has no endpoints.
        - {name: KUBERNETES_SERVICE_HOST, value: {{.API.Hostname}}}
        - {name: KUBERNETES_SERVICE_PORT, value: "{{.API.Port}}"}
        volumeMounts:
        - {name: usr, mountPath: /usr}
        - {name: bin, mountPath: /opt}
        - {name: config, mountPath: /config}
{{- end}}

{{define "claims"}}
  podManagementPolicy: Parallel
  volumeClaimTemplates:
  - metadata: {name: data}
    spec: {accessModes: [ReadWriteOnce], storageClassName: "", resources: {requests: {storage: 1Gi}}}
{{- end}}

{{/* Two replicas start on the first two nodes, and the third has room for one. */}}
{{define "onTheFirstTwo"}}
        nodeAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
          - weight: 1
            preference:
              matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [{{index .Nodes 0}}, {{index .Nodes 1}}]}]
{{- end}}

{{define "apart"}}
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
          - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: {{.}}}}}
{{- end}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: config, namespace: {{.Namespace}}}
data:
  nginx.conf: |
    daemon off;
    user nobody;
    pid /tmp/nginx.pid;
    error_log stderr notice;
    events {}
    http {
      access_log off;
      client_body_temp_path /tmp;
      fastcgi_temp_path /tmp;
      proxy_temp_path /tmp;
      scgi_temp_path /tmp;
      uwsgi_temp_path /tmp;
      server { listen 80; return 200; }
    }
  # What matters of kubeadm's, which also forwards other names.
  Corefile: |
    . {
      errors
      health {
        lameduck 5s
      }
      ready
      kubernetes cluster.local
    }
  rsyslog.conf: |
    global(workDirectory="/state")
    module(load="imfile")
    input(type="imfile" file="/var/log/pods/*/main/*.log" tag="pods" addMetadata="on")
    template(name="fileAndLine" type="string" string="%$!metadata!filename% %msg%\n")
    action(type="omfwd" protocol="tcp" target="{{.Logs.IP}}" port="{{.Logs.Port}}" template="fileAndLine")
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: {{.Namespace}}-routes}
rules:
- apiGroups: ["", discovery.k8s.io, networking.k8s.io]
  resources: [configmaps, endpoints, endpointslices, ingressclasses, ingresses, namespaces, nodes, pods, secrets, services]
  verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: {{.Namespace}}-routes}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{.Namespace}}-routes}
subjects: [{kind: ServiceAccount, name: default, namespace: {{.Namespace}}}]
{{range $pod, $node := .Volumes}}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: {{$.Namespace}}-{{$pod}}}
spec:
  accessModes: [ReadWriteOnce]
  capacity: {storage: 1Gi}
  claimRef: {name: data-{{$pod}}, namespace: {{$.Namespace}}}
  local: {path: /srv/{{$pod}}}
  nodeAffinity:
    required:
      nodeSelectorTerms:
      - matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [{{$node}}]}]
{{end}}
{{range .Programs}}
---
apiVersion: v1
kind: Service
metadata: {name: {{.Name}}, namespace: {{$.Namespace}}}
spec: {type: NodePort, selector: {app: {{.Name}}}, ports: [{port: {{.Port}}, protocol: {{.Protocol}}}]}
{{end}}
{{/* etcd's members find each other at fixed addresses, so they do not depend on CoreDNS. */}}
{{range $i, $_ := .Nodes}}
---
apiVersion: v1
kind: Service
metadata: {name: etcd-{{$i}}, namespace: {{$.Namespace}}}
spec:
  clusterIP: 10.96.0.2{{$i}}
  publishNotReadyAddresses: true
  selector: {statefulset.kubernetes.io/pod-name: etcd-{{$i}}}
  ports: [{port: 2380}]
{{end}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: etcd, namespace: {{.Namespace}}}
spec: {maxUnavailable: 1, selector: {matchLabels: {app: etcd}}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: etcd, namespace: {{.Namespace}}}
spec:
  replicas: 3
  selector: {matchLabels: {app: etcd}}
  {{- template "claims"}}
  template:
    metadata: {labels: {app: etcd}}
    spec:
      {{- template "pod" .}}
      containers:
      - name: main
        image: lab.invalid/software:SIGTERM
        args:
        - >-
          self=10.96.0.2${POD##*-};
          exec etcd --name=$POD --data-dir=/data/etcd
          --listen-client-urls=http://0.0.0.0:2379 --advertise-client-urls=http://$self:2379
          --listen-peer-urls=http://0.0.0.0:2380 --initial-advertise-peer-urls=http://$self:2380
          --initial-cluster=etcd-0=http://10.96.0.20:2380,etcd-1=http://10.96.0.21:2380,etcd-2=http://10.96.0.22:2380
        readinessProbe: {httpGet: {port: 2379, path: /health}, periodSeconds: 1, timeoutSeconds: 3}
        {{- template "container" .}}
        - {name: data, mountPath: /data}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: postgres, namespace: {{.Namespace}}}
spec:
  selector: {matchLabels: {app: postgres}}
  {{- template "claims"}}
  template:
    metadata: {labels: {app: postgres}}
    spec:
      {{- template "pod" .}}
      containers:
      - name: main
        image: lab.invalid/software:SIGINT
        securityContext: {runAsUser: 999}
        args:
        - |
          export PGDATA=/data/postgres PATH=/usr/lib/postgresql/17/bin:$PATH
          if [ ! -d $PGDATA ]; then
            initdb --auth=trust
            echo 'host all all all trust' >>$PGDATA/pg_hba.conf
            echo 'create table writes (id bigint)' | postgres --single postgres
          fi
          exec postgres --listen_addresses=0.0.0.0 --unix_socket_directories=/tmp
        readinessProbe: {tcpSocket: {port: 5432}, periodSeconds: 1, timeoutSeconds: 3}
        {{- template "container" .}}
        - {name: data, mountPath: /data}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: valkey, namespace: {{.Namespace}}}
spec:
  selector: {matchLabels: {app: valkey}}
  {{- template "claims"}}
  template:
    metadata: {labels: {app: valkey}}
    spec:
      {{- template "pod" .}}
      containers:
      - name: main
        image: lab.invalid/software:SIGTERM
        # It keeps what was written since its last snapshot only if it stops cleanly.
        args: [exec valkey-server --dir /data --protected-mode no]
        readinessProbe: {tcpSocket: {port: 6379}, periodSeconds: 1, timeoutSeconds: 3}
        {{- template "container" .}}
        - {name: data, mountPath: /data}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: nginx, namespace: {{.Namespace}}}
spec:
  replicas: 2
  selector: {matchLabels: {app: nginx}}
  template:
    metadata: {labels: {app: nginx}}
    spec:
      affinity:
        {{- template "onTheFirstTwo" .}}
        {{- template "apart" "nginx"}}
      {{- template "pod" .}}
      containers:
      - name: main
        image: lab.invalid/software:SIGQUIT
        args: [exec nginx -e stderr -c /config/nginx.conf]
        readinessProbe: {httpGet: {port: 80}, periodSeconds: 1, timeoutSeconds: 3}
        {{- template "container" .}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: nginx, namespace: {{.Namespace}}}
spec:
  rules:
  - http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: nginx, port: {number: 80}}}}]}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: traefik, namespace: {{.Namespace}}}
spec:
  selector: {matchLabels: {app: traefik}}
  template:
    metadata: {labels: {app: traefik, app.kubernetes.io/name: traefik}}
    spec:
      {{- template "pod" .}}
      containers:
      - name: main
        image: lab.invalid/software:SIGTERM
        args:
        - >-
          exec /opt/traefik --entryPoints.web.address=:8000 --ping --log.level=INFO
          --providers.kubernetesIngress.namespaces={{.Namespace}}
          --global.checkNewVersion=false --global.sendAnonymousUsage=false
        # It answers /ping before it has read its routes, and meanwhile gives 404.
        startupProbe: {httpGet: {port: 8000}, periodSeconds: 1, timeoutSeconds: 3, failureThreshold: 300}
        readinessProbe: {httpGet: {port: 8080, path: /ping}, periodSeconds: 1, timeoutSeconds: 3}
        {{- template "container" .}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: coredns, namespace: {{.Namespace}}}
spec:
  replicas: 2
  selector: {matchLabels: {app: coredns}}
  template:
    metadata: {labels: {app: coredns}}
    spec:
      priorityClassName: system-cluster-critical
      affinity:
        {{- template "onTheFirstTwo" .}}
        {{- template "apart" "coredns"}}
      {{- template "pod" .}}
      containers:
      - name: main
        image: lab.invalid/software:SIGTERM
        args: [exec /opt/coredns -conf /config/Corefile]
        readinessProbe: {httpGet: {port: 8181, path: /ready}, periodSeconds: 1, timeoutSeconds: 3}
        {{- template "container" .}}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: rsyslog, namespace: {{.Namespace}}}
spec:
  selector: {matchLabels: {app: rsyslog}}
  template:
    metadata: {labels: {app: rsyslog}}
    spec:
      # The kubelet orders a shutdown by priority alone, so its handler needs this to stop a shipper late.
      priorityClassName: system-node-critical
      {{- template "pod" .}}
      - {name: logs, hostPath: {path: /var/log/pods}}
      - {name: state, hostPath: {path: /srv/rsyslog, type: DirectoryOrCreate}}
      containers:
      - name: shipper
        image: lab.invalid/software:SIGTERM
        args: [exec rsyslogd -n -i NONE -f /config/rsyslog.conf]
        {{- template "container" .}}
        - {name: logs, mountPath: /var/log/pods}
        - {name: state, mountPath: /state}
