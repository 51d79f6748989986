apiVersion: v1
kind: Service
metadata: {name: gates}
spec:
  clusterIP: None
  # A draining gateway is not ready, but must stay reachable for its open runs.
  publishNotReadyAddresses: true
  selector: {app: gate}
  ports: [{name: agents, port: 8470}, {name: operators, port: 8471}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: gate}
spec:
  maxUnavailable: 1
  selector: {matchLabels: {app: gate}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: gate}
spec:
  serviceName: gates
  replicas: 3
  podManagementPolicy: Parallel
  selector: {matchLabels: {app: gate}}
  volumeClaimTemplates:
    - metadata: {name: state}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: 10Gi}}
  template:
    metadata:
      labels: {app: gate}
    spec:
      automountServiceAccountToken: false
      # Service link variables would start with FUMEHOOD_, and be parsed as settings.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 330
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      initContainers:
        # A sidecar, so that it keeps running while the gateway drains.
        - name: cell
          image: fumehood
          restartPolicy: Always
          command: [fumehood-sandbox, /run/fumehood/cell.sock, --pod]
          securityContext:
            runAsUser: 10002
            runAsGroup: 10002
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            # The runtime's own profile forbids the namespaces that the sandbox and Chromium create.
            seccompProfile: {type: Localhost, localhostProfile: fumehood/seccomp.json}
          resources:
            requests: {cpu: "1", memory: 2Gi}
            # Includes /tmp, which holds the uploads and downloads in progress.
            limits: {memory: 7Gi}
          volumeMounts:
            - {name: control, mountPath: /run/fumehood, readOnly: true}
            - {name: cell-tmp, mountPath: /tmp}
            # Replaces the one that a pod's containers share.
            - {name: cell-shm, mountPath: /dev/shm}
      containers:
        - name: gate
          image: fumehood
          env:
            - {name: FUMEHOOD_REPLICA, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: FUMEHOOD_DRAIN_MS, value: "300000"}
            - {name: FUMEHOOD_LIMITS__MAX_RUNS, value: "32"}
            - {name: FUMEHOOD_ALLOWED_HOSTS, value: '["fumehood", "fumehood.fumehood", "fumehood.fumehood.svc", "fumehood.fumehood.svc.cluster.local"]'}
            - {name: FUMEHOOD_CELL_SOCKET, value: /run/fumehood/cell.sock}
            - {name: FUMEHOOD_POLICY, value: /policy}
            - {name: FUMEHOOD_STATE_DIR, value: /var/lib/fumehood/state}
            - {name: FUMEHOOD_DOWNLOADS_DIR, value: /var/lib/fumehood/downloads}
            - {name: FUMEHOOD_OPERATOR_KEY_FILE, value: /keys/operator.keys}
            - {name: FUMEHOOD_SIGNING_KEY_FILE, value: /keys/signing.pem}
            - {name: FUMEHOOD_VAULT_KEY_FILE, value: /keys/vault.key}
          ports: [{name: agents, containerPort: 8470}, {name: operators, containerPort: 8471}]
          startupProbe: {httpGet: {path: /healthz, port: agents}, periodSeconds: 2, failureThreshold: 30}
          livenessProbe: {httpGet: {path: /healthz, port: agents}, timeoutSeconds: 5, failureThreshold: 6}
          readinessProbe: {httpGet: {path: /readyz, port: agents}, timeoutSeconds: 8}
          securityContext:
            runAsUser: 10001
            runAsGroup: 10001
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          resources:
            requests: {cpu: "1", memory: 768Mi}
            limits: {memory: 2Gi}
          volumeMounts:
            - {name: state, mountPath: /var/lib/fumehood}
            - {name: control, mountPath: /run/fumehood}
            - {name: gate-tmp, mountPath: /tmp}
            - {name: policy, mountPath: /policy, readOnly: true}
            - {name: keys, mountPath: /keys, readOnly: true}
      volumes:
        - {name: control, emptyDir: {medium: Memory, sizeLimit: 1Mi}}
        - {name: gate-tmp, emptyDir: {medium: Memory, sizeLimit: 512Mi}}
        - {name: cell-tmp, emptyDir: {medium: Memory, sizeLimit: 4Gi}}
        - {name: cell-shm, emptyDir: {medium: Memory, sizeLimit: 64Mi}}
        - {name: policy, configMap: {name: policy}}
        - {name: keys, secret: {secretName: keys, defaultMode: 0440}}
