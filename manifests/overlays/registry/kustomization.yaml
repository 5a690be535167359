# The operator with your own image, and JSON logs.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../base
images:
  - name: provingfleet
    newName: registry.example.com/provingfleet
patches:
  - patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: provingfleet, namespace: provingfleet-system}
      spec:
        template:
          spec:
            containers:
              - name: operator
                env:
                  - {name: PROVINGFLEET_LOG_FORMAT, value: json}
