apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata:
  name: provingfleet
  namespace: flux-system
spec:
  url: https://git.example.com/storage/provingfleet.git
  ref: {branch: main}
  interval: 1m
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: provingfleet
  namespace: flux-system
spec:
  sourceRef: {kind: GitRepository, name: provingfleet}
  path: manifests/overlays/registry
  interval: 10m
  # Without the operator, rentals keep billing and nothing watches them.
  prune: false
  wait: true
  timeout: 5m
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: fleet-mainnet
  namespace: flux-system
spec:
  dependsOn: [{name: provingfleet}]
  sourceRef: {kind: GitRepository, name: provingfleet}
  path: manifests/fleets/overlays/mainnet
  interval: 10m
  # The fleet itself carries kustomize.toolkit.fluxcd.io/prune: disabled.
  prune: true
  # Ready means that the rentals are ordered. At 3 launches in 15 minutes that can take a while.
  timeout: 30m
  healthChecks:
    - apiVersion: provingfleet.io/v1alpha1
      kind: ProvingFleet
      name: mainnet
      namespace: proving
