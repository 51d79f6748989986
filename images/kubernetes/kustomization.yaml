# kubectl apply -k images/kubernetes. See docs/kubernetes.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: fumehood
resources: [namespace.yaml, gates.yaml, router.yaml, network.yaml]
images:
  - {name: fumehood, newName: fumehood, newTag: local}
configMapGenerator:
  # The name has no hash suffix, so a change loads without a restart.
  - {name: policy, files: [sites.yaml], options: {disableNameSuffixHash: true}}
  - {name: router, files: [haproxy.cfg]}
