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
      metadata: {name: calibration}
      spec:
        targetProofsPerHour: 20
        limits: {maxDollarsPerHour: 1.5, maxDollarsPerDay: 40, maxInstances: 2}
        worker:
          # In mode Cuzk it would share the gateway, and so its work, with the mainnet fleet.
          mode: Curio
          # Built with CURIO_NETWORK=calibnet. A mainnet curio cannot serve this cluster.
          image: registry.example.com/curio-cuzk:1-calibnet
          envFrom:
            - secretRef: {name: calibration-worker}
        demand:
          curio:
            dsnSecretRef: {name: calibration-curio, key: dsn}
