# Defence in depth for the gateway. The sandbox has no network, and does not depend on this policy.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: gate}
spec:
  podSelector: {matchLabels: {app: gate}}
  policyTypes: [Ingress, Egress]
  ingress:
    - from: [{podSelector: {matchLabels: {app: router}}}]
      ports: [{port: 8470}, {port: 8471}]
  egress:
    - to: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: kube-system}}}]
      ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    # Add the ranges of your private sites.
    - to:
        - ipBlock:
            cidr: 0.0.0.0/0
            except: [10.0.0.0/8, 100.64.0.0/10, 169.254.0.0/16, 172.16.0.0/12, 192.168.0.0/16]
      ports: [{port: 80}, {port: 443}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: router}
spec:
  podSelector: {matchLabels: {app: router}}
  policyTypes: [Ingress]
  ingress:
    - from: [{namespaceSelector: {matchLabels: {fumehood/agents: "true"}}}]
      ports: [{port: 8470}]
    - from: [{namespaceSelector: {matchLabels: {fumehood/operators: "true"}}}]
      ports: [{port: 8471}]
