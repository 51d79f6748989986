apiVersion: v1
kind: Service
metadata: {name: fumehood}
spec:
  selector: {app: router}
  ports: [{name: agents, port: 8470}, {name: operators, port: 8471}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: router}
spec:
  replicas: 2
  selector: {matchLabels: {app: router}}
  template:
    metadata:
      labels: {app: router}
    spec:
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 130
      containers:
        - name: haproxy
          image: haproxy:2.6
          env:
            - {name: LISTEN, value: 0.0.0.0}
            - {name: NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
            - {name: GATE_0, value: gate-0.gates.$(NAMESPACE).svc.cluster.local}
            - {name: GATE_1, value: gate-1.gates.$(NAMESPACE).svc.cluster.local}
            - {name: GATE_2, value: gate-2.gates.$(NAMESPACE).svc.cluster.local}
          ports: [{name: agents, containerPort: 8470}, {name: operators, containerPort: 8471}]
          readinessProbe: {httpGet: {path: /healthz, port: agents}}
          securityContext:
            runAsNonRoot: true
            runAsUser: 99
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          resources:
            requests: {cpu: 100m, memory: 64Mi}
            limits: {memory: 256Mi}
          volumeMounts: [{name: router, mountPath: /usr/local/etc/haproxy, readOnly: true}]
      volumes: [{name: router, configMap: {name: router}}]
