# The chart with its default values: the operator in provingfleet-system, fleets in proving.
# Do not set `namespace` over it: the two must stay apart, and the policies name both.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - provingfleet.yaml
