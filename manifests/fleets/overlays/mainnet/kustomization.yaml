apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../base
patches:
  - target: {kind: ProvingFleet}
    options: {allowNameChange: true}
    patch: |
      apiVersion: provingfleet.io/v1alpha1
      kind: ProvingFleet
      metadata: {name: mainnet}
      spec:
        targetProofsPerHour: 500
        limits: {maxDollarsPerHour: 12, maxDollarsPerDay: 300, maxInstances: 20}
        worker:
          mode: Cuzk
        demand:
          curio:
            dsnSecretRef: {name: mainnet-curio, key: dsn}
